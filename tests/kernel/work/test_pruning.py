"""Package caches are pruned after a run, by an ordinary user, and never under a sandbox."""

import os
import time

import guest

DAY = 86400
FILL = "mkdir -p $XDG_CACHE_HOME/mod/a; head -c 2M /dev/urandom >$XDG_CACHE_HOME/mod/a/file"


def age(path, days):
    os.utime(path, (time.time() - days * DAY,) * 2)


def fill(lab, name, script=""):
    """Gives a new workspace a cache, and returns that."""
    before = set(lab.home.glob(".cache/picket/" + "?" * 32))
    lab.sh(f"{FILL}; {script}", cwd=lab.mkdir(lab.top / name)).assert_clean()
    [cache] = set(lab.home.glob(".cache/picket/" + "?" * 32)) - before
    return cache


def prune(lab, **variables):
    stamp = lab.home / ".cache/picket/pruned"
    age(stamp, 2)
    lab.run("true", env=variables).assert_clean()
    guest.wait_until(lambda: stamp.stat().st_mtime > time.time() - DAY, "the pruning")


def test_an_old_cache_goes_whatever_its_modes_and_links(lab):
    outside = lab.write(lab.out / "file")
    plant = (
        f"cd $XDG_CACHE_HOME; ln -s {lab.out} link; ln -s {lab.out} ../link; chmod -R a-w .; chmod 0 mod .."
    )
    old, recent = fill(lab, "old", plant), fill(lab, "recent")
    age(old, 31)
    age(recent, 29)
    prune(lab)
    assert not old.exists() and (recent / "xdg/mod/a/file").exists() and outside.exists()
    prune(lab, PICKET_CACHE_MB="1")
    assert not recent.exists()


def test_a_cache_stays_while_a_sandbox_or_a_mount_uses_it(lab):
    live, dry, mounted = (fill(lab, name) for name in ("live", "dry", "mounted"))
    sandboxes = [lab.sandbox(cwd=lab.top / "live"), lab.sandbox(flags=["--dry-run"], cwd=lab.top / "dry")]
    guest.shell(f"mount --bind {mounted} {lab.out}")
    try:
        for cache in (live, dry, mounted):
            age(cache, 31)
        prune(lab, PICKET_CACHE_MB="1")
        assert all((cache / "xdg/mod/a/file").exists() for cache in (live, dry, mounted))
    finally:
        guest.shell(f"umount {lab.out}")
    for sandbox in sandboxes:
        sandbox.close()
    prune(lab)
    assert not any(cache.exists() for cache in (live, dry, mounted))


def test_a_bad_limit_is_named(lab):
    fill(lab, "first")
    age(lab.home / ".cache/picket/pruned", 2)
    run = lab.run("true", env={"PICKET_CACHE_DAYS": "soon"})
    assert run.returncode == 0 and "not pruned: PICKET_CACHE_DAYS takes a whole number" in run.stderr
