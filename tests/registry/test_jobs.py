import pytest

from elver.registry import schema
from elver.registry.blobs import Blob
from elver.registry.jobs import Gate, Submission

from .helpers import DETAILS, add, at_once, execute, refused, stored

MODEL = Blob.of(b"model")
LEASE = 600


def submit(registry, request_id="", fingerprint="same", **options):
    new = Submission("eel", {}, Blob.of(b"data"), Blob.of(b"test"), request_id, fingerprint)
    return registry.jobs.submit(new, **options)


def claim(registry, worker="w", job_id=None):
    return registry.jobs.claim(worker, LEASE, 3, job_id)


def let_leases_lapse(registry):
    execute(registry, schema.jobs.update().values(lease_until=schema.Now() - 1))


def test_a_job_runs_from_submission_to_a_version(registry):
    submit(registry)
    job = claim(registry)
    registry.jobs.renew(job, LEASE, "Fitting", 0.5)
    assert (registry.jobs.get(job.id).stage, claim(registry)) == ("Fitting", None)

    assert registry.jobs.publish(job, MODEL, DETAILS) == 1
    done = registry.jobs.get(job.id)
    assert (done.state, done.version) == ("succeeded", 1)
    assert stored(registry) == [b"data", b"model"]
    with refused("LEASE_LOST"):
        registry.jobs.publish(job, MODEL, DETAILS)


def test_each_job_goes_to_one_worker(registry):
    ids = [submit(registry).id for _ in range(8)]
    claims = at_once(16, lambda i: claim(registry, f"w{i}"))
    assert sorted(job.id for job in claims if job) == ids


def test_a_request_id_gives_one_job(registry):
    assert len(set(at_once(16, lambda i: submit(registry, "nightly").id))) == 1
    with refused("REQUEST_ID_REUSED"):
        submit(registry, "nightly", fingerprint="other")


@pytest.mark.parametrize("taken_over", [False, True])
def test_a_lapsed_lease_allows_nothing(registry, taken_over):
    submit(registry)
    late = claim(registry)
    let_leases_lapse(registry)
    if taken_over:
        assert claim(registry, "other").attempt == 2

    with refused("LEASE_LOST"):
        registry.jobs.renew(late, LEASE, "", 0)
    with refused("LEASE_LOST"):
        registry.jobs.publish(late, MODEL, DETAILS)
    with refused("LEASE_LOST"):
        registry.jobs.fail(late, {})
    assert registry.versions.page(9) == []


def test_attempts_are_bounded_but_an_orderly_stop_costs_none(registry):
    job = submit(registry)
    for _ in range(5):
        claim(registry)
        registry.jobs.release("w", lost=False)
    claim(registry)
    registry.jobs.release("w", lost=True)
    for _ in range(2):
        assert claim(registry).id == job.id
        let_leases_lapse(registry)

    following = submit(registry)
    assert claim(registry).id == following.id
    assert registry.jobs.get(job.id).error["reason"] == "WORKER_LOST"


def test_cancelling_stops_publication_and_drops_the_data(registry):
    submit(registry)
    job = claim(registry)
    assert registry.jobs.cancel(job.id).state == "cancelled"
    with refused("LEASE_LOST"):
        registry.jobs.publish(job, MODEL, DETAILS)
    assert stored(registry) == []


def test_cancelling_a_finished_job_changes_nothing(registry):
    job = submit(registry)
    registry.jobs.publish(claim(registry), MODEL, DETAILS)
    assert registry.jobs.cancel(job.id).state == "succeeded"


def test_deleting_a_version_spares_data_that_a_job_needs(registry):
    add(registry)
    job = submit(registry)
    registry.versions.delete("eel:1")
    assert registry.versions.read(job.data_hash) == b"data"


def test_a_reserved_job_goes_only_to_a_claim_that_names_it(registry):
    reserved, ordinary = submit(registry, reserve=LEASE), submit(registry)
    assert (claim(registry).id, claim(registry)) == (ordinary.id, None)
    assert claim(registry, job_id=ordinary.id) is None
    assert claim(registry, job_id=reserved.id).id == reserved.id


def test_the_queue_is_bounded_but_a_repeat_is_still_answered(registry):
    first = submit(registry, "a", max_queued=1)
    with refused("QUEUE_FULL"):
        submit(registry, max_queued=1)
    assert submit(registry, "a", max_queued=1).id == first.id


def test_a_decision_against_a_former_holder_publishes_nothing(registry):
    add(registry), add(registry), submit(registry)
    job = claim(registry)
    registry.aliases.promote("eel:2", "champion", "me")
    with refused("ALIAS_MOVED"):
        registry.jobs.publish(job, MODEL, DETAILS, Gate("champion", 1, True))

    assert registry.jobs.publish(job, MODEL, DETAILS, Gate("champion", 2, True)) == 3
    assert registry.versions.get("eel@champion").version == 3


def test_statistics_and_pages(registry):
    ids = [submit(registry).id for _ in range(3)]
    registry.jobs.publish(claim(registry), MODEL, DETAILS)

    found = registry.jobs.statistics([-1, 600])
    assert (found.by_state["queued"], found.by_state["failed"]) == (2, 0)
    assert (found.finished_within, found.longest_wait > 0) == ([0, 1], True)
    assert [job.id for job in registry.jobs.page(9, before=ids[2])] == [ids[1], ids[0]]
    assert [job.id for job in registry.jobs.page(9, "eel", "succeeded")] == ids[:1]
