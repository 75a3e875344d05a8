"""Jobs of many steps: reusing those that have settled, and summarising those of a long job."""

import gc
from dataclasses import replace

import pytest

import twin
from chaos import Run, Verdict, checks, expansion, faults, traffic
from tests.fast_forward.test_rates import LOSSY, both, data_counters
from tests.support import configured, lab_of, made
from twin.backends.sim.steps.settling import Observed, Settling
from twin.backends.sim.steps.stepper import Stepper
from twin.engine.flow import Message
from twin.units import MS

pytestmark = pytest.mark.usefixtures("at_once")
JOB = traffic.TrainingJob("host[3-6]", steps=30, gradients="4MB", compute="300us")


@pytest.fixture
def posted(monkeypatch):
    """The times at which a step was really played."""
    times, begin = [], Stepper.begin

    def noting(self):
        begin(self)
        times.append(self._began_ps)

    monkeypatch.setattr(Stepper, "begin", noting)
    return times


@pytest.fixture
def summarised(monkeypatch):
    monkeypatch.setattr(expansion, "MOST_LISTED", 10)


@pytest.mark.parametrize(
    "job", [JOB, replace(JOB, steps=8, hosts=None, pipeline=2, activations="100kB")], ids=repr
)
def test_a_settled_step_is_reused_and_listed_like_the_rest(job, posted):
    exact, fast = both(made(), job)
    assert len(posted) <= 2
    assert fast.jobs[0].step_ps == pytest.approx(exact.jobs[0].step_ps, rel=0.02)
    assert fast.jobs[0].ideal_step_ps == exact.jobs[0].ideal_step_ps
    assert [(f.src, f.dst, f.status) for f in fast.flows] == [
        (f.src, f.dst, 0) for f in exact.flows
    ]
    ends = [[own.end_ps for own in (*r.flows, *r.work)] for r in (exact, fast)]
    assert ends[1] == pytest.approx(ends[0], abs=0.02 * exact.end_ps)
    assert data_counters(fast) == data_counters(exact)
    assert fast.ledger.balanced


def test_a_report_s_samples_change_nothing():
    job = replace(JOB, gradients="200MB", compute="7ms", steps=3)
    plain, sampled = (
        lab_of(made(), mode="fast", timelines=wanted).run(job).recording for wanted in (False, True)
    )
    assert plain.digest == sampled.digest
    delivered = [sample.delivered_bytes for sample in sampled.samples]
    assert delivered == sorted(delivered)
    assert delivered[-1] > sum(flow.bytes for flow in sampled.flows)


def test_the_step_that_a_fault_falls_in_is_played(posted):
    exact, fast = both(made(), JOB, faults.LinkFlap("host4", at="12.3ms", down_for="300us"))
    assert 3 <= len(posted) <= 8
    assert {d.end for d in fast.drops} == {d.end for d in exact.drops} != set()
    assert checks.Recovers()(fast)


def test_other_traffic_stops_reuse_while_it_lasts(posted):
    lossy = configured(made(), "*", LOSSY)
    # Alone it fits its link, and beside the job it does not.
    late = traffic.Write("host1", "host4", "100MB", at="10ms", dcqcn=False)
    job = replace(JOB, gradients="16MB", dcqcn=False)
    assert not lab_of(lossy, mode="fast").run(late).recording.drops
    exact, fast = both(lossy, job, late, stop_at_loss=True)
    assert {d.end.node for d in fast.roce_lost} == {d.end.node for d in exact.roce_lost} != set()


def test_jobs_that_share_no_port_reuse_their_own_steps(posted):
    jobs = replace(JOB, hosts="host[1-4]"), replace(JOB, hosts="host[5-8]", compute="500us")
    exact, fast = both(made(), *jobs)
    assert len(posted) <= 8
    assert data_counters(fast) == data_counters(exact)


def test_a_step_that_pauses_is_never_reused(posted):
    job = traffic.AllToAll(size="64MB", iterations=3, dcqcn=False)
    assert lab_of(made(spines=1), mode="fast").run(job).recording.pause_frames
    assert len(posted) == 3


@pytest.mark.parametrize("mode", ["exact", "fast"])
def test_a_long_job_is_summarised_with_the_same_results(mode, monkeypatch):
    items = JOB, faults.Straggler("host4", at="10ms", duration="3ms")
    listed = lab_of(made()).run(*items).recording
    monkeypatch.setattr(expansion, "MOST_LISTED", 10)
    short = lab_of(made(), mode=mode).run(*items).recording
    assert len(short.flows) < len(listed.flows) / 2
    assert sum(flow.steps for flow in short.flows) == len(listed.flows)
    assert data_counters(short) == data_counters(listed)
    ours, theirs = short.jobs[0], listed.jobs[0]
    assert ours.step_ps == pytest.approx(theirs.step_ps, rel=0.03)
    assert (ours.goodput, ours.busbw) == pytest.approx((theirs.goodput, theirs.busbw), rel=0.02)
    assert ours.stragglers == (("host4", pytest.approx(theirs.stragglers[0][1], rel=0.02)),)
    assert checks.Throughput("90%")(short)
    assert checks.Throughput("500G")(short).verdict is Verdict.FAIL
    assert "summarised" in checks.Fairness()(short).summary


@pytest.mark.usefixtures("summarised")
@pytest.mark.parametrize("mode", ["exact", "fast"])
def test_a_long_job_that_is_cut_short_or_breaks_does_not_pass(mode):
    lab = lab_of(made(), mode=mode)
    early = lab.run(JOB, until="10ms")
    assert [r.verdict for r in early.judge(checks.Completes(), checks.Goodput())] == [
        "unproven"
    ] * 2
    broken = lab.run(JOB, faults.LinkDown("host4", at="10ms"))
    assert [r.verdict for r in broken.judge(checks.Completes(), checks.Goodput())] == ["fail"] * 2
    assert len(broken.jobs[0].step_ps) == len(early.jobs[0].step_ps) < broken.jobs[0].steps == 30


@pytest.mark.usefixtures("summarised")
def test_a_summarised_run_is_saved_whole(tmp_path):
    recording = lab_of(made(), mode="fast").run(JOB).recording
    recording.save(tmp_path / "run.json")
    again = twin.Recording.load(tmp_path / "run.json")
    assert (again.steps, again.jobs, again.skipped) == (
        recording.steps,
        recording.jobs,
        recording.skipped,
    )
    assert Run.of(again).judge(checks.Goodput())


@pytest.mark.usefixtures("summarised")
def test_a_step_s_objects_are_freed_without_the_collector(monkeypatch):
    alive, begin = [], Stepper.begin

    def counting(self):
        begin(self)
        if self.steps_left in (25, 5):
            alive.append(sum(type(each) is Message for each in gc.get_objects()))

    monkeypatch.setattr(Stepper, "begin", counting)
    lab_of(made()).run(JOB)
    assert alive[0] == alive[1] > 0


def test_auto_fast_forwards_a_job_of_many_steps():
    job = traffic.RingAllReduce("host[1-2]", "1MB", iterations=300_000)
    run = lab_of(made(), mode="auto").run(job)
    assert (run.jobs[0].finished, len(run.recording.flows) < 50) == (True, True)


@pytest.mark.parametrize(
    ("times", "rates", "settles"),
    [
        ([20] * 3, [0.5] * 4, True),
        ([20] * 2, [0.5] * 3, False),
        ([1] * 20, [0.5] * 21, False),
        ([22, 21, 20, 19, 18], [0.5] * 6, False),
        ([20] * 4, [0.3, 0.4, 0.5, 0.6, 0.7], False),
        ([20, 24, 16, 20], [0.5] * 5, False),
    ],
    ids=["steady", "too few", "too short", "quickening", "rates rising", "scattered"],
)
def test_steps_with_marks_must_show_no_trend(times, rates, settles):
    settling = Settling()
    steps = (Observed(time * MS, *rates[n : n + 2], True) for n, time in enumerate(times))
    assert any(settling.settled(step, "healthy") for step in steps) == settles


@pytest.mark.usefixtures("summarised")
def test_completes_counts_the_steps_that_are_not_listed():
    run = lab_of(made(), mode="fast").run(JOB)
    flows = run.recording.roce_flows
    (result,) = run.judge(checks.Completes())
    assert len(flows) < (total := sum(flow.steps for flow in flows))
    assert result.summary.startswith(f"{total} transfers completed")
