import pytest

from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.errors import InputError, SchedulerError
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.policy import read_policy
from ansible_collections.gpufleet.repair.plugins.plugin_utils.schedulers import connect
from ansible_collections.gpufleet.repair.plugins.plugin_utils.schedulers.trial import connect_trial
from gpufleet.standin.scheduler import StandinError, StandinScheduler


def policy_of(**settings):
    return read_policy({f"gpufleet_{name}": value for name, value in settings.items()})


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"canary_command": "true"}, "needs a scheduler"),
        ({"probation": "1h"}, "needs a scheduler"),
        ({"scheduler": "kubernetes", "canary_command": "true"}, "needs gpufleet_canary_image"),
        ({"scheduler": "kubernetes", "canary_image": "cuda"}, "needs gpufleet_canary_command"),
        ({"scheduler": "slurm", "probation": "1h"}, "gpufleet_probation_accounts"),
        ({"canary_namespace": "a/b"}, "gpufleet_canary_namespace"),
        ({"canary_timeout": "0s"}, "longer than 0s"),
    ],
)
def test_an_incomplete_policy_is_refused(settings, said):
    with pytest.raises(InputError, match=said):
        policy_of(**settings)


@pytest.fixture
def site(tmp_path):
    standin = StandinScheduler.create(tmp_path, ["a"])
    policy = policy_of(
        scheduler="command", scheduler_command=standin.command, canary_command="x", canary_timeout="0.3s"
    )
    connect(policy).block({"a": "testing"})
    return standin, connect(policy), connect_trial(policy)


@pytest.mark.parametrize(("outcome", "verdict"), [("passed", "pass"), ("failed", "fail"), ("running", "error")])
def test_a_canary_runs_once_on_the_closed_node(site, outcome, verdict):
    standin, _, trial = site
    standin.set_canary("a", outcome)
    assert trial.canary("a", 8).verdict == verdict
    assert [entry["event"] for entry in standin.journal] == ["blocked", "canary"]


def test_a_restricted_node_takes_only_low_priority_work(site):
    standin, scheduler, trial = site
    trial.restrict("a")
    scheduler.unblock("a")
    assert standin.submit("low", gpus=1, low_priority=True) == "a"
    with pytest.raises(StandinError):
        standin.submit("ordinary", gpus=1)
    trial.lift("a")
    assert standin.submit("ordinary", gpus=1) == "a"


def test_a_scheduler_without_these_verbs_passes_no_canary_and_restricts_nothing():
    declines = ["echo", '{"unsupported": true}']
    trial = connect_trial(policy_of(scheduler="command", scheduler_command=declines, canary_command="x"))
    trial.lift("a")
    assert trial.canary("a", 8).verdict == "error"
    with pytest.raises(SchedulerError, match="not supported"):
        trial.restrict("a")
