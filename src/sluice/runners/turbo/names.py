"""turbo writes a task as `api#build`, and sluice as `api:build`."""


def name_of(task_id: str) -> str:
    return task_id.replace("#", ":", 1)
