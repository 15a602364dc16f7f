"""HotSpot's frames, on javac and Tomcat."""

import bytecode
import javas
from harness import record, recording
from javas import expect_sound
from runtime_frames import java_frames

java = javas.fixture()


def expect_true(java, folder, *options):
    javap = *java.command("javap"), "-J-XX:TieredStopAtLevel=1", *options
    percent, calls = bytecode.impossible_calls(javap, javas.details(folder))
    print(f"{percent:.2f}% of stacks have a call that the bytecode lacks")
    print(*calls.most_common(25), sep="\n")
    assert percent < 0.5


def test_javac(java, tmp_path):
    command = javas.javac(java, tmp_path)
    profile = record(tmp_path, "-o", tmp_path / "profile.pb.gz", "--", *command, timeout=900)
    expect_sound(profile)
    expect_true(
        java, tmp_path, "-classpath", java.prefix / "lib/tools.jar"
    )  # where 7 and 8 have it
    javac = "com.sun.tools.javac"
    attributing = profile.under(f"{javac}.comp.Attr.attribTree_[j]")
    assert attributing.total > 100, profile
    calls = "JavaMain", f"{javac}.Main.main_[j]", f"{javac}.main.JavaCompiler.compile_[j]"
    attributing.expect(lambda stack: stack.has(*calls))


def test_tomcat(java, tmp_path):
    with javas.tomcat_under_load(java, tmp_path) as server:
        javas.let_run(server.pid, 1)
        output = "-o", tmp_path / "profile.pb.gz"
        with recording(tmp_path, *output, "-p", server.pid, frequency=999) as session:
            javas.let_run(server.pid, 4)
            profile = session.stop()
    expect_sound(profile)
    expect_true(java, tmp_path, "-classpath", javas.tomcat_class_path(tmp_path))
    serving = profile.under("Shop.render_[j]")
    assert serving.total > 100, profile
    calls = (
        "java.lang.Thread.run_[j]",
        "org.apache.coyote.http11.Http11Processor.service_[j]",
        "javax.servlet.http.HttpServlet.service_[j]",
    )
    serving.expect(lambda stack: stack.has("thread_entry", *calls, "Shop.doGet_[j]"))
    sending = profile.under("tcp_sendmsg_[k]")
    sending.expect(lambda stack: "sun.nio.ch.SocketChannelImpl.write" in java_frames(stack))
