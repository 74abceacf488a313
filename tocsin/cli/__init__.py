"""The `tocsin` command."""

import gc
import importlib
import sys

import click

from tocsin import __version__

# Each module's commands. It is loaded on use, so that `tocsin key beat` never imports the server.
_COMMANDS = {
    "serve.command": ["serve"],
    "admin.access": ["token", "grant"],
    "admin.alert": ["alert"],
    "admin.apply": ["apply"],
    "admin.cluster": ["cluster"],
    "admin.storage": ["verify", "repair", "backup", "restore", "journal", "prune"],
    "jobs.run": ["run"],
    "jobs.key": ["key"],
    "events": ["publish", "tail", "inspect", "listeners"],
    "watches.commands": ["watch"],
    "watches.oncall": ["silence", "ack", "report"],
    "watches.ping_key": ["ping-key"],
}
_MODULES = {command: module for module, commands in _COMMANDS.items() for command in commands}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            return None
        module = importlib.import_module(f"{__name__}.{_MODULES[cmd_name]}")
        command: click.Command = getattr(module, cmd_name.replace("-", "_"))
        return command


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="tocsin")
def tocsin() -> None:
    """Job heartbeats and change notifications over HTTP."""


def main() -> None:
    """Run a command; a mistake is reported in one line, without the usage text."""
    # httpx imports its own command line, and with it Rich and Pygments, unless that import fails.
    sys.modules["httpx._main"] = None  # type: ignore[assignment]
    gc.set_threshold(20_000)  # imports make many objects, and next to no garbage
    try:
        raise SystemExit(tocsin.main(prog_name="tocsin", standalone_mode=False))
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        raise SystemExit(error.exit_code) from None
    except click.ClickException as error:
        click.echo(f"Error: {error.format_message()}", err=True)
        raise SystemExit(error.exit_code) from None
    except OSError as error:  # such as output to a full disk
        raise SystemExit(f"Error: {error}") from None
    except click.Abort:
        raise SystemExit(130) from None
    finally:
        gc.freeze()  # else Python spends a tenth of a beat's time collecting garbage at exit
