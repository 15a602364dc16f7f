"""`make install` and the benchmark."""

from harness import ROOT, Profile, run


def test_an_installed_copy_works_and_uninstalls(tmp_path):
    staging = tmp_path / "staging"
    settings = ("-C", ROOT, f"DESTDIR={staging}", "PREFIX=/opt/tools")
    run("make", "install", *settings)
    # A package's files are moved away from where they were staged.
    moved = staging.rename(tmp_path / "moved")

    output = tmp_path / "out.folded"
    command = ("--", ROOT / "build/workloads/shares-c", 0.5)
    run(moved / "opt/tools/bin/stackweave", "record", "-o", output, *command, cwd="/")
    assert Profile.read(output).share("main", "run", "heavy") > 0

    moved.rename(staging)
    run("make", "uninstall", *settings)
    assert [path for path in staging.rglob("*") if not path.is_dir()] == []


def test_the_benchmark_measures_each_cost():
    table = run(ROOT / "tests/bench/run", "c", "--alone", "-f", 499, "-r", 1, "-i", 1).stdout
    names, _, values = (
        [cell.strip() for cell in line.split("|")[4:-1]]
        for line in table.splitlines()
        if line.startswith("|")
    )
    row = dict(zip(names, map(float, values), strict=True))
    assert 0 < row["of it BPF"] <= row["µs a sample"]
    assert 0 < row["MB"] <= row["Peak MB"]
    assert row["Whole %"] >= 99
