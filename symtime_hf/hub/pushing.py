"""Pushing a model to the Hub."""

import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from huggingface_hub import CommitInfo, HfApi, ModelCard
from huggingface_hub.errors import HfHubHTTPError, HTTPError, RemoteEntryNotFoundError

from symtime_hf.hub.cards import CARD, make_card, merge_cards
from symtime_hf.hub.repositories import open_repository
from symtime_hf.hub.saving import WEIGHT_FILES
from symtime_hf.inference.distributed import is_main_process


def push(
    model: Any,
    repo_id: str,
    save: Callable[[str], object],
    *,
    card: ModelCard | None = None,
    private: bool | None = None,
    token: str | bool | None = None,
    revision: str | None = None,
    tags: Sequence[str] | str | None = None,
    commit_message: str | None = None,
    commit_description: str | None = None,
    create_pr: bool = False,
) -> CommitInfo | None:
    """Upload what `save` writes to a folder, with a card, as one commit: a broken upload changes nothing.

    `card` stands in for the one that would be made from the model. The other options are those of
    `PreTrainedModel.push_to_hub`. Of several launched processes, the first pushes.
    """
    if not is_main_process():
        return None
    api = HfApi(token=token)
    with tempfile.TemporaryDirectory() as folder:
        save(folder)
        try:
            repo_id = open_repository(api, repo_id, private).repo_id
            if revision is not None and not revision.startswith("refs/pr"):
                api.create_branch(repo_id, branch=revision, exist_ok=True)
            earlier = None
            with suppress(RemoteEntryNotFoundError):
                earlier = ModelCard.load(api.hf_hub_download(repo_id, CARD, revision=revision))
            card = card or make_card(model, repo_id, [tags] if isinstance(tags, str) else tags or ())
            merge_cards(card, earlier).save(Path(folder, CARD))
            return api.upload_folder(
                repo_id=repo_id,
                folder_path=folder,
                revision=revision,
                delete_patterns=WEIGHT_FILES,
                commit_message=commit_message or f"Upload {type(model).__name__}",
                commit_description=commit_description,
                create_pr=create_pr,
            )
        except (HTTPError, RuntimeError) as error:
            refused = isinstance(error, HfHubHTTPError) and error.response.status_code in (401, 403)
            remedy = "log in with a token that may write there (hf auth login)" if refused else "push again"
            raise OSError(f"No files reached {repo_id}; {remedy}. Cause: {' '.join(str(error).split())}") from error


def keep_private(args: Any, token: str | None = None, private: bool | None = None) -> None:
    """Stop a `Trainer` with these `args`, if it was asked for a private repository, from pushing to a public one."""
    if args.hub_private_repo if private is None else private:
        repo_id = args.hub_model_id or Path(args.output_dir).absolute().name
        open_repository(HfApi(token=token or args.hub_token), repo_id, private=True)
