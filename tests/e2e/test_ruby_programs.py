"""Ruby's frames on Sinatra and Puma, under load."""

import matrix
import pprof
from harness import free_port
from phps import record_under_load
from rubies import FOLDER, expect_sound, under
from runtime_frames import is_sound

PACKAGES = "puma", "ruby-sinatra"

puma = matrix.fixture(
    default=matrix.System("debian12", "/usr/bin/puma"),
    oldest=matrix.Debian("debian11", "puma", 11, *PACKAGES),
    newest=matrix.Debian("debian13", "puma", 13, *PACKAGES),
)


def test_sinatra_on_puma(puma, tmp_path):
    port = free_port()
    pool = "--workers", 2, "--threads", "2:2", "--environment", "production"
    address = "--bind", f"tcp://127.0.0.1:{port}"
    # As Rails does, where the build has it.
    server = "env", "RUBY_YJIT_ENABLE=1", *puma.command(), *pool, *address, FOLDER / "shop.ru"
    profile = record_under_load(tmp_path, server, port, f"http://127.0.0.1:{port}/", "Order", 20)
    expect_sound(profile)
    profile.expect(is_sound)

    filling = under(profile, "Order#fill")
    filling.expect_shares({"Order#heavy_[rb]": 60, "Order#medium_[rb]": 30, "Order#light_[rb]": 10})
    calls = "Puma::Server#process_client", "Rack::Deflater#call", "Sinatra::Base#dispatch!"
    filling.expect(lambda stack: stack.has(*(f"{call}_[rb]" for call in calls)), 100)
    assert under(profile, "Sinatra::Templates#erb", "Enumerable#sort_by").total > 0

    stored = pprof.read(tmp_path / "profile.pb.gz")
    ((file, module),) = {(f.file, f.module) for f in stored.frames(f"{calls[0]}_[rb]")}
    assert file.endswith("/puma/server.rb")
    # Debian 11 does not install Puma as a gem.
    assert module == ("puma" if "/gems/" in file else "server")
