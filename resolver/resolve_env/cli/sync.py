"""`resolve-env sync`."""

from pathlib import Path

from resolve_env.cli import console, status
from resolve_env.cli.arguments import Invocation
from resolve_env.commands.sync import SyncPlan, plan_sync, sync
from resolve_env.system.files import shown
from resolve_env.system.shell import shell_text


def run(invocation: Invocation) -> int:
    """Install a lock, or with --dry-run say what that would change."""
    named = invocation.operands.get("path")
    plan = plan_sync(None if named is None else Path(named), invocation.flags)
    if plan.is_dry_run:
        _print_plan(plan)
        return status.CLEAN
    pen = console.stderr_pen()
    console.print_messages([pen.line("Syncing ", f"{plan.environment} with {shown(plan.lock)}")])
    moves = sync(plan)
    console.print_messages(pen.section("Changed:", list(map(str, moves))))
    message = f"Installed {shown(plan.lock)} in {plan.environment}"
    console.print_messages([pen.paint(message if moves else f"{message}; no change", "good")])
    if not plan.prunes:
        console.notice("packages that the lock does not list were left in place")
    return status.CLEAN


def _print_plan(plan: SyncPlan) -> None:
    changes = [f"install {item.demand}" for item in plan.difference.to_install]
    changes += [f"remove {each.name} {each.version}" for each in plan.difference.to_remove]
    heading = f"In {plan.environment}, sync would:"
    console.print_messages(console.stderr_pen().section(heading, changes or ["change nothing"]))
    for extension in plan.order.built_with_torch:
        console.notice(f"by hand, {extension.name} needs a second step with --no-build-isolation")
    console.print_result(shell_text(command) for command in plan.commands)
