"""Scratch git repositories."""

import subprocess


def git(*words, cwd="."):
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.org")
    done = subprocess.run(["git", *identity, *words], cwd=cwd, check=True, capture_output=True)
    return done.stdout.decode().strip()


def commit_all(cwd="."):
    git("init", "-q", cwd=cwd)
    git("add", "-A", cwd=cwd)
    git("commit", "-q", "--allow-empty", "-m", "Save", cwd=cwd)
    return git("rev-parse", "HEAD", cwd=cwd)
