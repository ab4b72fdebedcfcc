"""A deployment's model, from its state topic."""

from msgspec.structs import replace

from schemas.config import Config
from schemas.errors import PrequentError
from schemas.settings import suggestion
from worker.engine.choice import is_imported
from worker.kafka.clients import Clients
from worker.kafka.onlooker import look_at
from worker.kafka.topics import partition_counts
from worker.state.model_file import ModelFile


def export_model(config: Config, clients: Clients, number: int, name: str | None) -> tuple[ModelFile, int]:
    """The model as it is stored, whatever changes the configuration has in store for it, and the labels it learned."""
    if name is not None and name not in config.models:
        raise PrequentError(f'The configuration has no model "{name}". {suggestion(name, config.models)}')
    if not (partitions := partition_counts(clients).get(config.state_topic)):
        raise PrequentError(
            f'The topic "{config.state_topic}" does not exist, or this client may not see it. Run a worker first.'
        )
    if number >= partitions:
        raise PrequentError(f'--partition must be from 0 to {partitions - 1}, as "{config.state_topic}" has no more.')
    models = {
        each: {key: value for key, value in table.items() if key != "from"} if is_imported(table.get("learner")) else {}
        for each, table in config.models.items()
    }
    with look_at(replace(config, models=models), clients, number) as look:
        members = {each.name: each for each in look.partition.panel.members} if look else {}
        if not look or not members or (name and name not in members):
            raise PrequentError(
                f'Partition {number} has stored no model "{name or next(iter(models))}" yet. '
                "Run a worker with this configuration first."
            )
        partition = look.partition
        member = members[name] if name else partition.panel.publisher
        source = f"model {member.name} of {config.name}, partition {number}"
        content = partition.panel.export(member, config, partition.columns, partition.classes, source)
        return content, member.model.learned
