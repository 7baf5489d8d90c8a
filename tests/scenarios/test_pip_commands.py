"""`check` follows the `pip install` commands of notebooks and Dockerfiles."""

import json

import pytest

from support.project import run, write, write_rule


@pytest.fixture(autouse=True)
def _rule():
    write_rule("clash", 'packages = { a = "<2", b = ">=2" }')


def check(name, *flags):
    return run("check", name, "--rules=rules", "--no-builtin-rules", "--format=json", *flags)


def dockerfile(body, base="FROM python:3.11-slim\n"):
    write("Dockerfile", base + body)
    return check("Dockerfile")


def notebook(*sources):
    cells = [{"cell_type": "markdown", "source": ["!pip install a==1 b==2"]}]
    cells += [{"cell_type": "code", "source": each.splitlines(True)} for each in sources]
    write("n.ipynb", json.dumps({"cells": cells, "nbformat": 4}, indent=1))
    return check("n.ipynb")


def gaps(result):
    return " ".join(gap["why"] for gap in result.json["unchecked"])


@pytest.mark.parametrize(
    "body",
    [
        "RUN pip install a==1 b==2",
        "run python3 -m pip --no-cache-dir install -qU --timeout 60 a==1 'b>=2' 2>&1 >/dev/null",
        "RUN --mount=type=cache,target=/x uv pip install --system a==1; pip3 install b==2 || true",
        'RUN ["pip", "install", "a==1", "b>=2"]',
        'RUN bash -c "pip install a==1 && pip install b==2"',
        "RUN <<EOF\npip install a==1  # don't\npip install b==2\nEOF",
        "ARG V=2\nENV W 1\nRUN pip install a==$W b==${V}",
        "RUN pip install a==1 b==2\nRUN pip install b",
        "RUN pip install a==1\nFROM x AS y\nRUN pip install a==1\nFROM y\nRUN pip install b==2",
        "WORKDIR /app\nCOPY deps/base.txt r.txt\nRUN pip install -r /app/r.txt b==2",
        "COPY . /src/\nRUN pip install -r /src/deps/base.txt b==2",
    ],
)
def test_what_a_dockerfile_installs(body):
    write("deps/base.txt", "a==1\n")
    assert dockerfile(body + "\n").status == 1


@pytest.mark.parametrize(
    "body",
    [
        "RUN pip install a==1 b==2\nRUN pip install b==1",
        "RUN pip install a==1 b==2 && pip install -U a",
        "RUN pip install a==1 b==2 && pip uninstall -y b",
        "RUN pip install a==1\nFROM python:3.11\nRUN pip install b==2",
        "RUN /one/bin/pip install a==1 && /two/bin/python -m pip install b==2",
        "RUN . one/bin/activate && pip install a==1\nRUN . two/bin/activate && pip install b==2",
        "RUN pip install a==1 b>=2",
        "RUN echo pip install a==1 b==2",
        "RUN pip install --dry-run a==1 b==2",
        "# RUN pip install a==1 b==2",
        "COPY <<EOF /notes\nRUN pip install a==1 b==2\nEOF",
        "# resolve-env: ignore clash we patch it\nRUN pip install \\\n a==1 b==2",
    ],
)
def test_what_a_dockerfile_does_not_install_together(body):
    assert dockerfile(body + "\n").status == 0


@pytest.mark.parametrize(
    ("body", "why"),
    [
        ("ARG V\nRUN pip install a==1 b==2 && pip install b==$V", "depends on a variable"),
        ("RUN pip install a==1 $(cat more)", "depends on a variable"),
        ("RUN if x; then pip install a==1; else pip install b==2; fi", "whether this command runs"),
        ("RUN pip install b==2 -r deps/base.txt", "which file 'deps/base.txt' is"),
        ("RUN pip install 'a==1 b==2", "a quote is not closed"),
    ],
)
def test_what_cannot_be_known_is_listed(body, why):
    write("deps/base.txt", "a==1\n")
    result = dockerfile(body + "\n")
    assert (result.status, why in gaps(result)) == (0, True)


def test_each_pin_has_its_own_line_and_comments_may_lie_between():
    result = dockerfile("RUN pip install \\\r\n  a==1 \\\r\n  # why\r\n\r\n  b==2\r\n")
    assert [each["line"] for each in result.json["findings"][0]["locations"]] == [3, 6]


def test_the_base_image_gives_python_and_torch():
    write_rule("new-python", 'packages = { a = "*" }\npython = ">=3.12"')
    write_rule("old-torch", 'packages = { a = "*", torch = "<2.3" }')
    body = "RUN pip install a==5\n"
    assert dockerfile(body).ids == []
    assert dockerfile(body, "ARG V=3.12\nFROM python:${V}-slim\n").ids == ["new-python"]
    image = "FROM pytorch/pytorch:2.2.2-cuda12.1-cudnn8-runtime\n"
    assert dockerfile(body, image).json["findings"][0]["packages"]["torch"] == "2.2.2+cu121"


CUDA_11 = "nvidia/cuda:11.8.0-cudnn8-devel-ubuntu22.04"
TORCH_FOR_CUDA_12 = "RUN pip install torch==2.4.0\n"


@pytest.mark.parametrize(
    "image", [CUDA_11, f"nvcr.io/{CUDA_11}", "pytorch/pytorch:2.0.1-cuda11.7-cudnn8-devel"]
)
def test_an_extension_cannot_be_compiled_with_a_toolkit_of_another_major_version(image):
    result = dockerfile(f"{TORCH_FOR_CUDA_12}RUN pip install flash-attn\n", f"FROM {image}\n")
    (finding,) = result.json["findings"]
    assert (finding["id"], finding["severity"]) == ("toolkit-mismatch", "warning")
    assert [each["line"] for each in finding["locations"]] == [3, 2, 1]


@pytest.mark.parametrize(
    ("image", "body"),
    [
        ("nvidia/cuda:12.4.1-devel-ubuntu22.04", f"{TORCH_FOR_CUDA_12}RUN pip install flash-attn"),
        ("nvidia/cuda:11.8.0-runtime-ubuntu22.04", f"{TORCH_FOR_CUDA_12}RUN pip install mmcv"),
        (CUDA_11, TORCH_FOR_CUDA_12),
        (CUDA_11, "RUN pip install torch==2.4.0+cu118 flash-attn"),
        (CUDA_11, f"{TORCH_FOR_CUDA_12}RUN pip install torch-scatter -f https://a.test/links"),
        (CUDA_11, f"{TORCH_FOR_CUDA_12}RUN pip install https://a.test/mmcv-2-py3-none-any.whl"),
    ],
)
def test_the_toolkit_is_no_fault_where_it_fits_or_nothing_is_compiled(image, body):
    assert dockerfile(f"{body}\n", f"FROM {image}\n").ids == []


def test_a_pin_that_pip_itself_would_move_is_no_fault():
    write_rule("clash", 'packages = { a = "<2", b = ">=2" }\nenforced = true')
    result = dockerfile("RUN pip install a==1\nRUN pip install b==2\n")
    assert (result.status, "a later command may replace" in gaps(result)) == (0, True)


def test_a_finding_in_a_notebook_names_the_cell_and_the_line_of_the_file():
    result = notebook("import x\n%pip install a==1", "!{sys.executable} -m pip install \\\n b==2")
    places = result.json["findings"][0]["locations"]
    assert [each["cell"] for each in places] == [2, 3]
    with open("n.ipynb") as file:
        lines = file.readlines()
    assert "a==1" in lines[places[0]["line"] - 1] and "b==2" in lines[places[1]["line"] - 1]


@pytest.mark.parametrize(
    ("source", "status"),
    [
        ("%%capture\n!pip install -q a==1 b==2", 1),
        ("%%bash\ncd x\npip install a==1 b==2", 1),
        ("pip install a==1 b==2", 1),
        ("# !pip install a==1 b==2", 0),
        ("%%writefile x.sh\npip install a==1 b==2", 0),
        ("if colab:\n    !pip install a==1\nelse:\n    !pip install b==2", 0),
        ("!pip install a=={version} b==2", 0),
        ("!pip install a==1 b==2  # resolve-env: ignore clash it is only a demo", 0),
    ],
)
def test_the_lines_of_a_cell_that_run(source, status):
    assert notebook(source).status == status


def test_a_damaged_notebook_is_named():
    write("n.ipynb", '{"cells": ["!pip install')
    result = check("n.ipynb")
    assert result.status == 2 and "is no notebook" in result.err


def test_a_notebook_that_installs_nothing_is_no_error_and_no_usual_file():
    write("empty.ipynb", "")
    write("requirements.txt", "a==1\n")
    assert check("empty.ipynb").status == 0
    assert "empty.ipynb" not in run("check").out


def test_fix_edits_the_pin_and_leaves_a_valid_notebook(index):
    index.releases("a", "1 2")
    index.releases("b", "1 2")
    notebook("!pip install a==1 b==2\nimport a")
    assert check("n.ipynb", "--fix").status == 0
    with open("n.ipynb") as file:
        source = json.load(file)["cells"][1]["source"]
    assert source[0] in ("!pip install a==2 b==2\n", "!pip install a==1 b==1\n")
