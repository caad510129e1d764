"""The options that several commands share, and the decorator that defines a command."""

__lazy_modules__ = ["zslbench"]

import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from zslbench import api
from zslbench.cli.parsing import StrictCommand, format_conflict
from zslbench.errors import format_user_error

Callback = Callable[..., None]
Decorator = Callable[[Callback], Callback]

DIRECTORY_HELP = {
    "home": "Directory for datasets and caches. [default: $ZSLBENCH_HOME, or the user's cache]",
    "results": "Directory for results. [default: $ZSLBENCH_RESULTS, or ./results]",
}


def define_command(name: str) -> Callable[[Callback], click.Command]:
    """Return a decorator that creates a `StrictCommand` called `name`."""
    return click.command(name, cls=StrictCommand)


def combine_options(*options: Decorator) -> Decorator:
    """Return a decorator that adds `options`, which the help lists in this order."""

    def add_options(callback: Callback) -> Callback:
        for option in reversed(options):
            callback = option(callback)
        return callback

    return add_options


def parse_overrides(
    context: click.Context, option: click.Parameter, assignments: list[str]
) -> dict[str, str]:
    """Convert the `KEY=VALUE` arguments of `--set` to a dictionary."""
    overrides: dict[str, str] = {}
    for assignment in assignments:
        key, separator, value = map(str.strip, assignment.partition("="))
        if not separator:
            raise click.BadParameter(f"'{key}' is not of the form KEY=VALUE.")
        if overrides.setdefault(key, value) != value:
            raise click.BadParameter(format_conflict(key, overrides[key], value))
    return overrides


workspace_options = combine_options(
    *(
        click.option(f"--{name}", type=click.Path(file_okay=False, path_type=Path), help=text)
        for name, text in DIRECTORY_HELP.items()
    )
)
backbone_options = combine_options(
    click.option(
        "--backbone",
        metavar="NAME",
        help="Name of a timm model, or of a CLIP or SigLIP model on Hugging Face (OWNER/MODEL). "
        "[default: the dataset's, usually resnet101.tv_in1k]",
    ),
    click.option(
        "--image-size",
        type=int,
        metavar="PIXELS",
        help="Side of the backbone's input. [default: 224]",
    ),
)
training_options = combine_options(
    click.option(
        "--setting",
        default="pretrained",
        show_default=True,
        metavar="pretrained|finetuned",
        help="Use the pretrained backbone, or fine-tune it on the seen classes.",
    ),
    click.option(
        "--attribute-vectors",
        metavar="glove|random|FILE.npy",
        help="Word vectors of the attributes. [default: glove]",
    ),
    click.option(
        "--select",
        default="val",
        show_default=True,
        metavar="val|last",
        help="Select the step and margin on validation classes, or keep the published ones.",
    ),
    click.option(
        "--set",
        "changes",
        multiple=True,
        metavar="[METHOD.]KEY=VALUE",
        callback=parse_overrides,
        help="Override a hyperparameter of METHOD, or of every method that has it. Repeatable.",
    ),
)
class_vector_options = combine_options(
    click.option(
        "--class-vectors",
        metavar="attributes|names|FILE",
        help="What describes a class. FILE has vectors or sentences. Composer+ also takes "
        "attributes+names. [default: attributes, or names if there are none]",
    ),
    click.option(
        "--text-encoder",
        metavar="OWNER/MODEL",
        help="Hugging Face model that embeds names and sentences. [default: the backbone's text "
        "tower, or sentence-transformers/all-MiniLM-L6-v2]",
    ),
    click.option(
        "--prompt", metavar="TEXT", help="Text around a class name. [default: A photo of a {name}.]"
    ),
)
precision_option = click.option(
    "--precision",
    metavar="float32|bfloat16",
    help="Precision of large matrix multiplications. [default: bfloat16 if the device supports it]",
)
overrides_option = click.option(
    "--overrides",
    multiple=True,
    metavar="FILE.yaml",
    help="File of METHOD.KEY: VALUE lines, as `tune` writes. Repeatable.",
)
worker_options = combine_options(
    click.option(
        "--device",
        multiple=True,
        metavar="cpu|cuda|cuda:N|mps",
        help="Device to compute on. Repeat it for a worker on each. [default: cuda if available]",
    ),
    precision_option,
)
compute_options = combine_options(
    click.option(
        "--device",
        metavar="cpu|cuda|cuda:N|mps",
        help="Device to compute on. [default: cuda if available]",
    ),
    precision_option,
)
output_file_option = click.option(
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write to this file instead of standard output.",
)
force_output_option = click.option(
    "--force", is_flag=True, help="Let --output replace a file that this command did not write."
)


def pass_workspace(callback: Callback) -> Callback:
    """Add `--home` and `--results`, and pass them to `callback` as `workspace`.

    An error that the user can fix is then printed as a message, without a traceback.
    """

    @functools.wraps(callback)
    def invoke_callback(**options: Any) -> None:
        workspace = api.Workspace(**_pop_directories(options))
        with _translate_user_errors():
            callback(workspace=workspace, **options)

    return workspace_options(invoke_callback)


def _pop_directories(options: dict[str, Any]) -> dict[str, Path]:
    """Remove the directories from a command's `options`, and merge those given before its name."""
    global_options = click.get_current_context().find_root().params
    directories = {}
    for name in DIRECTORY_HELP:
        global_path = global_options[name]
        command_path = options.pop(name)
        if global_path and command_path and global_path != command_path:
            raise click.UsageError(format_conflict(f"--{name}", global_path, command_path))
        if command_path or global_path:
            directories[name] = command_path or global_path
    return directories


@contextmanager
def _translate_user_errors() -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:  # click exits silently on it.
        raise
    except Exception as error:
        message = format_user_error(error)
        if not message:
            raise
        raise click.ClickException(message) from error
