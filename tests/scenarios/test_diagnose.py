import io
import json
import random
import string
import textwrap
from pathlib import Path

import pytest

from resolve_env.diagnosis import pasted
from support.project import Venv, run

LOGS = Path(__file__).parents[1] / "logs"
FSDP = "transformers-fsdp-optimizer-step"
HUB = """Traceback (most recent call last):
  File "/v/lib/python3.11/site-packages/diffusers/utils/dynamic_modules_utils.py", line 28
ImportError: cannot import name 'cached_download' from 'huggingface_hub'
"""
PASTED = {
    "colour": lambda text: text.replace(" ", " \x1b[0;31m").replace("'", "\x1b[39m'"),
    "ranks": lambda text: textwrap.indent(textwrap.fill(text, 60), "[rank3]: "),
    "one line": lambda text: text.replace("\n", ""),
    "boxed": lambda text: "\n".join(f"\u2502 {text[x : x + 90]} \u2502" for x in range(0, 300, 90)),
    "notebook": lambda text: json.dumps(text.replace("Error", "Error\x1b[0m").splitlines()),
    "windows": lambda text: text.replace("/", "\\").replace("\n", "\r\n"),
    "prose": lambda text: (
        f"\u4f60\u597d, \u62a5\u9519:\n{text.replace(chr(39), chr(0x2019))}Danke!"
    ),
    "chained": lambda text: (
        f"{text}\nThe above exception was the direct cause of the following "
        "exception:\n\nTraceback (most recent call last):\nRuntimeError: Failed to import"
    ),
}


def diagnose(text, *flags, encoding="utf-8"):
    Path("log.txt").write_bytes(text.encode(encoding))
    return run("diagnose", "log.txt", "--format", "json", "--offline", *flags)


def best(result):
    first = result.json["findings"][0]
    return first["id"], first["confidence"]


@pytest.mark.parametrize(
    ("name", "rule", "remedy"),
    [
        ("fsdp-step-interleaved-ranks", FSDP, "4.47.0"),
        ("triton-dot-notebook", "cut-cross-entropy-mixed-dtypes", "unsloth 2025.9.1"),
        ("int8-lora", "transformers-8bit-lora-flag", "4.25.1"),
        ("bool-mask-one-line", "torch-bool-mask-subtraction", "attention_mask.long()"),
        ("fairseq-head-device", "fairseq-checkout-head-device", "0.8.0"),
    ],
)
def test_the_founding_reports_get_their_true_cause(name, rule, remedy):
    result = run("diagnose", LOGS / f"{name}.txt", "--format", "json")
    assert (result.status, best(result)) == (1, (rule, "high"))
    assert remedy in result.json["findings"][0]["remedy"]


def test_the_fix_does_not_move_a_package_that_the_remedy_only_warns_of():
    result = run("diagnose", LOGS / "triton-dot-notebook.txt", "--format", "json")
    assert result.json["findings"][0]["fix"].endswith(" 'unsloth<2024.11.8'")


@pytest.mark.parametrize("form", PASTED)
def test_however_it_is_pasted(form):
    assert best(diagnose(PASTED[form](HUB))) == ("diffusers-hub-cached-download", "high")


def test_utf16_from_powershell():
    assert best(diagnose(HUB, encoding="utf-16"))[0] == "diffusers-hub-cached-download"


@pytest.mark.parametrize(
    "line",
    ["step {number}: error 0.{number}", "Failed to read {word}.jpg", "KeyError: {word}", "{word}"],
)
@pytest.mark.parametrize("shift", [0, 4_321, 13_000])
def test_an_error_in_the_middle_of_a_long_log(monkeypatch, line, shift):
    monkeypatch.setattr(pasted, "_END_SIZE", 20_000)
    monkeypatch.setattr(pasted, "_BLOCK_SIZE", 16_000)
    letters = random.Random(0)
    words = ("".join(letters.choices(string.ascii_lowercase, k=20)) for _ in range(5000))
    noise = "".join(line.format(number=n, word=word) + "\n" for n, word in enumerate(words))
    assert best(diagnose(noise[shift:] + HUB + noise))[0] == "diffusers-hub-cached-download"


def test_a_symptom_with_no_word_of_alarm_in_the_middle_of_a_long_log(monkeypatch):
    monkeypatch.setattr(pasted, "_END_SIZE", 20_000)
    steps = b"step 1 of 2\n" * 30_000
    log = io.BytesIO(steps + b"\x1b[31mthe `sm_70` kernel\n  is gone\x1b[0m\n" + steps)
    assert "is gone" in pasted.read_log(log, ["the sm_70 ... is gone"])


def test_the_frames_choose_between_causes_of_one_message():
    other = HUB.replace("diffusers/utils/dynamic_modules_utils", "sentence_transformers/util")
    assert best(diagnose(other))[0] == "sentence-transformers-hub-cached-download"


def test_versions_confirm_or_rule_out_a_cause():
    text = (LOGS / "fsdp-step-interleaved-ranks.txt").read_text()
    confirmed = diagnose(f"- `transformers` version: 4.46.3\n{text}").json["findings"][0]
    assert confirmed["packages"] == {"transformers": "4.46.3"}
    assert confirmed["fix"] == "python -m pip install 'transformers>=4.47'"
    Venv().put("transformers 4.50.0")
    for result in (diagnose(text, "--venv", "venv"), diagnose(f"transformers==4.50.0\n{text}")):
        assert {x["id"]: x["confidence"] for x in result.json["findings"]}[FSDP] == "low"


@pytest.mark.parametrize(
    "ending", ["KeyError: 'loss'", "RuntimeError: expected scalar type Half but found Char"]
)
def test_an_unrelated_traceback_gets_no_confident_answer(ending):
    Path("log.txt").write_text(f'File "/v/site-packages/flask/app.py", line 2\n{ending}\n')
    result = run("diagnose", "log.txt")
    assert (result.status, "The cause is not known" in result.out) == (0, True)


def test_an_empty_log_is_bad_input():
    assert diagnose(" \n").status == 2
