"""A requirement that names a module, Python or a placeholder is told what was meant."""

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from resolve_env.model.demand import Demand
from resolve_env.model.url import Url
from resolve_env.rules.misnamed import misnamed
from support.knowledge import KNOWLEDGE
from support.project import lock


def summaries(text, **more):
    requirement = Requirement(text)
    demand = Demand(canonicalize_name(requirement.name), requirement.specifier, **more)
    return [finding.summary for finding in misnamed([demand], KNOWLEDGE)]


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("cv2", "opencv-python"),
        ("PIL==1.1.7", "pillow"),
        ("pkg_resources==0.0.0", "setuptools"),
        ("os", "the standard library"),
        ("Python>=3.8", "Python itself"),
        ("sklearn", "scikit-learn"),
        ("sklearn==1.3.0", "scikit-learn"),
        ("pytorch>=2", "torch"),
        ("tensorflow-gpu>=2.4", "tensorflow"),
    ],
)
def test_a_wrong_name_is_known_with_no_index(text, meant):
    (summary,) = summaries(text)
    assert meant in summary


@pytest.mark.parametrize(
    "text",
    [
        *("argparse", "dataclasses", "typing", "DateTime", "asyncio", "uuid", "statistics"),
        *("attr", "bs4", "dotenv", "hydra", "whisper", "numpy"),
        *("sklearn==0.0", "tensorflow-gpu==2.4.0", "tensorflow-gpu<2.12", "tensorflow-gpu~=1.15"),
    ],
)
def test_a_package_that_works_draws_no_warning(text):
    assert summaries(text) == []


@pytest.mark.parametrize("name", ["python", "pytorch", "yaml", "zlib"])
def test_the_names_of_conda_and_of_urls_are_their_own(name):
    assert summaries(name, conda=True) == []
    assert summaries(name, url=Url("https://example.com/code.zip")) == []


def test_every_listed_module_has_a_provider():
    assert KNOWLEDGE.misnamed.modules <= KNOWLEDGE.module_providers.keys()


@pytest.mark.parametrize(
    ("text", "hint"),
    [
        ("PIL", "PIL is a module of pillow, and not a package. Ask for pillow."),
        ("umap", "umap is a module of umap-learn"),
        ("os", "os is a module of the standard library, and not a package. Remove it."),
        ("linecache", "linecache is a module of the standard library"),
        ("python>=3.8", "python is Python itself"),
        ("pytorch==2.1.0", "pytorch is only a placeholder for torch. Ask for torch instead."),
    ],
)
def test_a_refusal_says_what_was_meant(index, text, hint):
    index.add("pytorch 1.0.2")
    result = lock(text)
    assert result.status == 1
    assert f"hint: {hint}" in result.err


def test_a_private_package_with_a_modules_name_is_locked_in_silence(index):
    index.add("queue 1")
    result = lock("queue", "--format", "json")
    assert (result.status, result.ids) == (0, [])
