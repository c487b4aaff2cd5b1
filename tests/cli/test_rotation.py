"""How tests/kernel/plan deals the kernel tests out."""

import platform
import runpy
import subprocess
from collections import defaultdict

import pytest
from desk import TOP

TESTS = TOP / "tests/kernel"
FILES = {str(file.relative_to(TESTS)) for file in TESTS.rglob("test_*.py") if file.parent.name != "ordinary"}
EVERYWHERE = {line for line in (TESTS / "everywhere").read_text().splitlines() if not line.startswith("#")}
KERNELS = ["6.1", "6.12", "6.12-arm64", "6.18", "7.3"]


def deal(*words):
    """Maps each test file to the kernels that it runs on."""
    kernels = defaultdict(list)
    for line in subprocess.check_output([TESTS / "plan", *words], text=True).splitlines():
        kernel, boot, *paths = line.split()
        for file in FILES:
            folder = file.partition("/")[0]
            if file in paths or folder in paths:
                assert (TESTS / folder / "boot").samefile(TESTS / boot / "boot")
                kernels[file].append(kernel)
    return {file: sorted(kernels[file]) for file in FILES}


@pytest.fixture(scope="module")
def deals():
    return [deal("--rotate", f"{number:040x}") for number in range(120)]


def test_without_a_commit_everything_runs_everywhere():
    assert deal() == dict.fromkeys(FILES, KERNELS)


def test_every_commit_runs_the_listed_files_everywhere_and_each_other_once(deals):
    for dealt in deals:
        assert all(dealt[file] == KERNELS for file in EVERYWHERE)
        assert all(len(dealt[file]) == 1 for file in FILES - EVERYWHERE)


def test_over_commits_each_file_visits_every_kernel(deals):
    for file in FILES - EVERYWHERE:
        assert {dealt[file][0] for dealt in deals} == set(KERNELS), file


def test_each_slow_test_exists_and_has_its_turn_with_a_third_of_the_others():
    slow = {line for line in (TESTS / "slow").read_text().splitlines() if not line.startswith("#")}
    for file, name in (test.split("::") for test in slow):
        assert f"def {name}(" in (TESTS / file).read_text()
    slow = {test for test in slow if platform.machine() == "x86_64" or not test.startswith("ordinary/")}
    seen = set()
    for number in range(30):
        words = subprocess.check_output([TESTS / "plan", "--rotate", f"{number:040x}"], text=True).split()
        resting = {word.removeprefix("--deselect=") for word in words if word.startswith("--")}
        assert resting <= slow and len(slow - resting) <= len(slow) // 3 + 1
        seen |= slow - resting
    assert seen == slow


def test_a_commit_always_gets_the_same_deal(deals):
    assert deal("--rotate", "0" * 40) == deals[0] != deals[1]


def test_ordinary_work_gets_three_minutes_of_one_guest_and_each_job_that_fits_has_its_turn():
    jobs = runpy.run_path(str(TESTS / "ordinary/jobs.py"))["JOBS"]
    seconds = {f"ordinary/test_jobs.py::test_job[{job.name}]": job.seconds for job in jobs}
    assert len(seconds) == len(jobs) >= 60
    seen, boots_each = set(), int(platform.machine() == "x86_64")
    for number in range(120):
        lines = subprocess.check_output(
            [TESTS / "plan", "--rotate", f"{number:040x}"], text=True
        ).splitlines()
        boots = [line.split() for line in lines if line.split()[1] == "ordinary"]
        assert len(boots) == boots_each
        for kernel, _, *words in boots:
            tests = [word for word in words if word.startswith("ordinary/test_jobs.py")]
            assert kernel in ("6.1", "6.12", "6.18") and 130 < sum(seconds[test] for test in tests) <= 180
            seen.update(tests)
    assert not boots_each or seen >= {test for test in seconds if seconds[test] <= 60}
