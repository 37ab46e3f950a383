"""Cards, and pushes by the real client to a Hub on the loopback interface."""

import json
import re
from pathlib import Path

import pytest
import torch
from huggingface_hub import ModelCard

import symtime_hf as st
from symtime_hf.hub.cards import make_card, merge_cards, write_card
from tests.hub.server import Hub
from tests.problems import TASKS, batch_of, problem

PUSHED = ["pipeline", "model", "stock", "trainer", "lora", "adapter", "midway"]
PUSH = """
import json, runpy, shutil, sys
import numpy as np
import symtime_hf as st
from huggingface_hub import create_repo, upload_file
from transformers import Trainer
from symtime_hf.s2 import S2Generator, push_folder, write_folder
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

base = shutil.copytree(tiny, f"{folder}/base")
model = st.add_lora(problem("forecast", base)[0], init_lora_weights=False)
model.push_to_hub("tester/adapter")
remember("adapter", model.get_base_model())
model = problem("forecast", base)[0]
args = arguments(f"{folder}/midway", hub_model_id="tester/midway", push_to_hub=True, save_steps=2)
Trainer(st.add_lora(model), args, None, train).train()
remember("midway", model)
shutil.rmtree(base)

assert main(["publish", "tester", "--model", "symtime-small"]) == 0
assert main(["pretrain", "--recipe", "tiny", "--steps", "1", "--output", f"{folder}/first"]) == 0
shutil.copy("examples/data/co2.csv", shutil.move(f"{folder}/first/model", f"{folder}/run"))
assert main(["publish", "tester", "--model", f"{folder}/run"]) == 0
assert main(["pretrain", "--recipe", "tiny", "--steps", "1", "--init", "tester/run", "--output", f"{folder}/more"]) == 0

def trainer(**settings):
    return st.SymTimeTrainer(tuned.model, arguments(f"{folder}/public", hub_model_id="tester/public", **settings))

create_repo("tester/public"), create_repo("tester/public", repo_type="dataset")
write_folder(S2Generator(length=16), f"{folder}/pairs", 2)
expected["refusals"] = []
for attempt in [
    lambda: tuned.push_to_hub("tester/public", private=True),
    lambda: tuned.model.push_to_hub("public", private=True),
    lambda: tuned.model.save_pretrained(f"{folder}/public", push_to_hub=True, private=True),
    lambda: st.add_lora(problem("forecast", tiny)[0]).push_to_hub("tester/public", private=True),
    lambda: trainer().push_to_hub(private=True),
    lambda: trainer(push_to_hub=True).push_to_hub(private=True),
    lambda: trainer(hub_private_repo=True).push_to_hub(),
    lambda: trainer(push_to_hub=True, hub_private_repo=True),
    lambda: push_folder(f"{folder}/pairs", "tester/public", private=True),
]:
    try:
        expected["refusals"].append(f"pushed: {attempt()}")
    except (ValueError, OSError) as error:
        expected["refusals"].append(str(error))
assert main(["publish", "tester", "--model", f"{folder}/public", "--private"]) == 2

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
for name in sys.argv[1:]:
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
        hub.found, hub.errors = last_line(LOAD, *PUSHED)
    return hub


def card_of(hub, name):
    return ModelCard(hub.repos["model", f"tester/{name}"]["README.md"].decode())


@pytest.mark.parametrize("name", PUSHED)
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
    names = {*PUSHED, "symtime-small", "run", "public", "example"}
    assert {name.removeprefix("tester/") for _, name in pushed.repos} == names
    assert pushed.private == {("model", "tester/pipeline"), ("model", "tester/example")}
    assert "co2.csv" not in pushed.repos["model", "tester/run"]


def test_a_bundled_checkpoint_is_published_whole_with_its_licence_and_card(pushed):
    published, card = pushed.repos["model", "tester/symtime-small"], card_of(pushed, "symtime-small")
    files = [Path(__file__).parents[2] / "LICENSE", *Path(st.locate("symtime-small")).iterdir()]
    assert all(published[path.name] == path.read_bytes() for path in files if path.name != "README.md")
    assert card.data.license == "apache-2.0"
    assert "pretraining.json" in card.text and "](../" not in card.text


@pytest.mark.parametrize("name", ["pipeline", "model", "trainer", "lora", "adapter", "symtime-small", "run"])
def test_a_card_says_how_to_install_the_package(pushed, name):
    assert re.search("`pip install .*` in a clone", card_of(pushed, name).text)


def test_nothing_that_should_be_private_reaches_a_public_repository(pushed):
    assert [message for message in pushed.expected["refusals"] if "exists and is public" not in message] == []
    assert pushed.repos["model", "tester/public"] == pushed.repos["dataset", "tester/public"] == {}


def test_pretraining_from_a_hub_id_keeps_the_history_and_draws_new_pairs(pushed):
    runs = json.loads((pushed.home / "more/model/pretraining.json").read_text())
    assert [run["recipe"]["seed"] for run in runs] == [0, 1]


def test_a_refused_token_and_a_broken_upload_are_named_and_change_nothing(pushed):
    refused, broken = pushed.errors
    assert "log in with a token" in refused
    assert "push again" in broken
    assert pushed.repos["model", "tester/model"] == pushed.before_failures


@pytest.mark.parametrize("task", TASKS)
def test_the_snippet_in_a_card_runs(tiny, tmp_path, capsys, task):
    model, train, _ = problem(task, tiny)
    model.train()(**batch_of(train)).loss.backward()
    torch.optim.SGD(model.parameters(), 0.01).step()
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


@pytest.mark.parametrize(
    ("name", "identifier"), [("Umsätze Köln.csv", "Umsatze-Koln-csv"), ("売上", "custom"), ("a\udcffb", "a-b")]
)
def test_any_name_of_data_gives_metadata_that_the_hub_accepts(tiny, tmp_path, name, identifier):
    model = st.SymTimeForForecasting.from_pretrained(tiny)
    model.config.finetuning = {"base_model": "läufe/a", "dataset": name, "results": {"loss": 1.5, "r2": float("nan")}}
    write_card(model, tmp_path)
    data = ModelCard.load(tmp_path / "README.md").data
    ((result,), base) = data.eval_results, data.base_model
    assert (result.dataset_type, result.dataset_name, base) == (identifier, name.replace("\udcff", "?"), None)
