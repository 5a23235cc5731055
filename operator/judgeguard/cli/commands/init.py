"""`judgeguard init`: a folder of manifests to start from."""

from pathlib import Path

import click

from judgeguard.api.errors import InputError
from judgeguard.cli.render.output import say
from judgeguard.manifests import scaffold


@click.command()
@click.argument("name")
@click.option("--rule", metavar="TEXT", help="The rule, in plain language.")
@click.option("--starter", type=click.Choice(scaffold.STARTERS), help="A ready policy with cases, in place of a rule.")
@click.option("--stage", type=click.Choice(["Pre", "Post", "PreAndPost"]), help="When the rule applies. Default: Pre.")
@click.option("--endpoint", default=scaffold.LOCAL_ENDPOINT, metavar="URL", help="The judge's OpenAI-compatible API.")
@click.option("--model", default=scaffold.LOCAL_MODEL, metavar="NAME", help="The model to ask for there.")
@click.option("--credential-key", metavar="NAME", help="The variable, or key of a Secret, that holds its API key.")
def init(
    name: str,
    rule: str | None,
    starter: str | None,
    stage: str | None,
    endpoint: str,
    model: str,
    credential_key: str | None,
) -> None:
    """Write the new folder NAME, with a policy, its judge, a binding and a place for cases.

    The policy is named after the folder. Nothing is overwritten. The judge is the local one of `hack/judge up`,
    unless --endpoint and --model name another.
    """
    if rule is not None and starter is None:
        draft = scaffold.from_rule(rule, stage or "Pre")
    elif starter and rule is None and stage is None:
        draft = scaffold.from_starter(starter)
    else:
        raise InputError(f"give either --rule TEXT, with any --stage, or --starter {'|'.join(scaffold.STARTERS)}")
    folder = Path(name)
    texts = scaffold.render(folder.name, draft, scaffold.JudgeAddress(endpoint, model, credential_key))
    scaffold.write_folder(folder, texts)
    say(f"Wrote {', '.join(str(folder / file) for file in texts)}.", *scaffold.next_steps(folder, draft))
