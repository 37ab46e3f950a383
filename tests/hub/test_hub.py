"""Cards, and pushes by the real client to a Hub on the loopback interface."""

import json
import re
from pathlib import Path

import pytest
from huggingface_hub import ModelCard

import symtime_hf as st
from symtime_hf.hub.cards import make_card, merge_cards
from tests.hub.server import Hub
from tests.problems import TASKS, batch_of, problem

PUSH = """
import json, runpy, sys
import numpy as np
import symtime_hf as st
from huggingface_hub import upload_file
from transformers import Trainer
from symtime_hf.cli import main
from tests.problems import arguments, problem

tiny, folder = sys.argv[1:]
series, expected = np.sin(np.arange(300) / 3), {}

def remember(name, model):
    expected[name] = st.SymTimePipeline(model.eval()).forecast(series).median.tolist()

tuned = st.SymTimePipeline.from_pretrained(tiny, dtype="float32").finetune(series, 5, steps=2, dataset="waves")
tuned.push_to_hub("tester/pipeline", private=True)
remember("pipeline", tuned.model)

tuned.push_to_hub("model")
card = b"---\\nlicense: mit\\n---\\nMy own words."
upload_file(path_or_fileobj=card, path_in_repo="README.md", repo_id="tester/model")
model = problem("forecast", tiny)[0]
model.push_to_hub("model", max_shard_size="200KB")
remember("model", model)

for name, kind in {"stock": Trainer, "trainer": st.SymTimeTrainer, "lora": st.SymTimeTrainer}.items():
    model, train, held_out = problem("forecast", tiny)
    args = arguments(f"{folder}/{name}", hub_model_id=f"tester/{name}", eval_strategy="steps", eval_steps=2)
    trainer = kind(st.add_lora(model) if name == "lora" else model, args, None, train, held_out)
    trainer.train()
    trainer.push_to_hub()
    remember(name, model)
assert main(["publish", "tester", "--model", "symtime-small"]) == 0
sys.argv[1:] = ["--repo", "tester/example", "--model", tiny, "--steps", "2", "--output", f"{folder}/example"]
runpy.run_path("examples/push_to_hub.py")
print(json.dumps(expected))
"""

LOAD = """
import json, sys
import numpy as np
import symtime_hf
assert "torch" not in sys.modules
from transformers import AutoModelForTimeSeriesPrediction, pipeline

series, found = np.sin(np.arange(300) / 3), {}
for name in ["pipeline", "model", "stock", "trainer", "lora"]:
    if name == "pipeline":
        assert AutoModelForTimeSeriesPrediction.from_pretrained("tester/pipeline").config.prediction_length == 5
        found[name] = pipeline("time-series-forecasting", "tester/pipeline")(series).median.tolist()
    else:
        pipe = symtime_hf.SymTimePipeline.from_pretrained(f"tester/{name}", dtype="float32")
        found[name] = pipe.forecast(series).median.tolist()

from huggingface_hub import ModelCard
exec(ModelCard.load("tester/trainer").text.split("```python")[1].split("```")[0])
symtime_hf.SymTimeForPreTraining.from_pretrained("tester/symtime-small")

pipe.model.base_model.encoder.layers[0].up.weight.data.neg_()  # weights that the Hub does not have yet
errors = []
for token in ("hf_wrong", None):
    try:
        pipe.push_to_hub("tester/model", token=token)
    except OSError as error:
        errors.append(str(error))
print(json.dumps([found, errors]))
"""


@pytest.fixture(scope="module")
def pushed(tiny, tmp_path_factory):
    """One process pushes in every way. Another loads it all, then meets a refused token and a broken upload."""
    folder = tmp_path_factory.mktemp("hub")

    def last_line(*arguments):
        run = hub.run("-c", *arguments)
        assert run.returncode == 0, run.stderr[-3000:]
        return json.loads(run.stdout.splitlines()[-1])

    with Hub(folder) as hub, pytest.MonkeyPatch.context() as patch:
        patch.chdir(Path(__file__).parents[2])
        hub.expected = last_line(PUSH, tiny, folder)
        hub.before_failures, hub.break_uploads = dict(hub.repos["model", "tester/model"]), True
        hub.found, hub.errors = last_line(LOAD)
    return hub


def card_of(hub, name):
    return ModelCard(hub.repos["model", f"tester/{name}"]["README.md"].decode())


@pytest.mark.parametrize("name", ["pipeline", "model", "stock", "trainer", "lora"])
def test_a_pushed_model_predicts_the_same_in_a_new_process(pushed, name):
    assert pushed.found[name] == pytest.approx(pushed.expected[name], abs=1e-4)


@pytest.mark.parametrize("name", ["pipeline", "trainer", "lora"])
def test_the_card_has_base_model_task_settings_and_results(pushed, name):
    card = card_of(pushed, name)
    assert card.data.pipeline_tag == "time-series-forecasting"
    assert card.data.eval_results[0].metric_type == "loss"
    assert card.data.eval_results[0].metric_value > 0
    for text in ("fine-tuned from tiny.", "| learning_rate |", f"from_pretrained('tester/{name}')"):
        assert text in card.text
    assert str(pushed.home.parent) not in card.content


def test_a_second_push_replaces_the_weights_and_keeps_the_owners_words(pushed):
    assert "model.safetensors" not in pushed.repos["model", "tester/model"]
    card = card_of(pushed, "model")
    assert (card.data.license, card.data.eval_results) == ("mit", None)
    assert card.text.strip().startswith("My own words.")


def test_only_what_was_asked_for_is_pushed(pushed):
    names = {"pipeline", "model", "stock", "trainer", "lora", "symtime-small", "example"}
    assert {name.removeprefix("tester/") for _, name in pushed.repos} == names
    assert pushed.private == {("model", "tester/pipeline"), ("model", "tester/example")}
    published = pushed.repos["model", "tester/symtime-small"]
    assert all(published[path.name] == path.read_bytes() for path in Path(st.locate("symtime-small")).iterdir())


def test_a_refused_token_and_a_broken_upload_are_named_and_change_nothing(pushed):
    refused, broken = pushed.errors
    assert "log in with a token" in refused
    assert "push again" in broken
    assert pushed.repos["model", "tester/model"] == pushed.before_failures


@pytest.mark.parametrize("task", TASKS)
def test_the_snippet_in_a_card_runs(tiny, tmp_path, capsys, task):
    model, train, _ = problem(task, tiny)
    model.train()(**batch_of(train)).loss.backward()
    model.save_pretrained(tmp_path)
    exec(re.search(r"```python\n(.*?)```", make_card(model, str(tmp_path)).text, re.DOTALL)[1], {})
    assert capsys.readouterr().out


def test_class_names_stay_text_and_a_card_is_written_once(tiny):
    names = {0: "<script>a|b", 1: "![x](y)\n# z"}
    model = st.SymTimeForClassification.from_pretrained(tiny, id2label=names)
    card = make_card(model, "tester/m")
    assert r"| classes | &lt;script&gt;a\|b, !\[x\](y) \# z |" in card.text
    once = merge_cards(card, None)
    assert merge_cards(card, once).content == once.content
