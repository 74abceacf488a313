"""The `tocsin` command."""

import importlib

import click

from tocsin import __version__

# Command -> its module. Loaded on use, so that `tocsin key beat` never imports the server.
_MODULES = {
    "serve": "serve",
    "token": "access",
    "grant": "access",
    "alert": "alert",
    "apply": "apply",
    "cluster": "cluster",
    "verify": "storage",
    "repair": "storage",
    "backup": "storage",
    "restore": "storage",
    "journal": "storage",
    "prune": "storage",
    "run": "run",
    "key": "key",
    "publish": "events",
    "tail": "events",
    "inspect": "events",
    "listeners": "events",
    "watch": "watch",
    "silence": "oncall",
    "ack": "oncall",
    "report": "oncall",
    "ping-key": "ping_key",
}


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
    try:
        raise SystemExit(tocsin.main(prog_name="tocsin", standalone_mode=False))
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        raise SystemExit(error.exit_code) from None
    except click.ClickException as error:
        click.echo(f"Error: {error.format_message()}", err=True)
        raise SystemExit(error.exit_code) from None
    except click.Abort:
        raise SystemExit(130) from None
