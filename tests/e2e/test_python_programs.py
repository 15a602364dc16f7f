"""Python's frames in programs that were not written for these tests."""

import pythons
from harness import record
from runtime_frames import expect_named, python_frames
from test_real_programs import expect_whole, record_server


def record_application(server, folder):
    profile = record_server(server, folder, 2.5).where(lambda stack: stack.process != "wrk")
    expect_whole(profile)
    expect_named(profile, python_frames)
    return profile


def test_django_on_gunicorn(tmp_path):
    pages = record_application("django", tmp_path).under("page_[p]")
    callers = "Arbiter.run_[p]", "SyncWorker.handle_request_[p]", "WSGIHandler.__call___[p]"
    pages.expect(lambda stack: stack.has(*callers, "BaseHandler._get_response_[p]", "page_[p]"))
    assert pages.share("cheapest_[p]", "SQLiteCursorWrapper.execute_[p]", "sqlite3_step") > 3
    assert pages.share("Template.render_[p]", "ForNode.render_[p]", "floatformat_[p]") > 3


def test_uwsgi_with_threads_and_two_interpreters(tmp_path):
    profile = record_application("uwsgi", tmp_path)
    calls = "python_call", "application_[p]"
    profile.expect(lambda stack: stack.has("uwsgi_request_wsgi", *calls), 60)
    # zlib runs without the GIL.
    profile.under("deflate").expect(lambda s: s.has(*calls, "compress_[p]", "deflate"), 90)


def test_numpy_with_threads(tmp_path):
    command = "/usr/bin/python3", "-B", pythons.FOLDER / "arrays.py", 2
    profile = record(tmp_path, "--", *command, frequency=999)
    expect_whole(profile)
    expect_named(profile, python_frames)
    working = profile.under("repeat_[p]")
    working.expect(lambda stack: stack.has("Thread.run_[p]", "_WorkItem.run_[p]", "repeat_[p]"))
    for caller, native in (("multiply", "gemm"), ("transform", "pocketfft")):
        inside = working.where(lambda s, native=native: any(native in f for f in s.frames))
        assert inside.total > 100, working
        inside.expect(lambda stack, caller=caller: stack.has(f"{caller}_[p]"), 100)
    sorting = working.under("order_[p]")
    sorting.expect(lambda stack: stack.has("sort_[p]") and "_multiarray" in str(stack.frames), 90)
