"""The kinds of fault that the generator makes and the detection head tells apart."""

ANOMALY_KINDS = ("spike", "level shift", "changed shape", "changed noise", "stuck", "missing", "broken relation")
