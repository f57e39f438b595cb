"""Prints as JSON the scalars that TensorBoard reads from a folder: [step, value] pairs by tag."""

import json
import sys

from tensorboard.backend.event_processing.event_accumulator import EventAccumulator


def scalars_in(folder: str) -> dict[str, list[tuple[int, float]]]:
    events = EventAccumulator(folder).Reload()
    return {tag: [(event.step, event.value) for event in events.Scalars(tag)] for tag in events.Tags()["scalars"]}


if __name__ == "__main__":
    print(json.dumps(scalars_in(sys.argv[1])))
