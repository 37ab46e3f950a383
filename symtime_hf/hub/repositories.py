"""Making a repository on the Hub, for a model or a dataset."""

from huggingface_hub import HfApi, RepoUrl


def open_repository(api: HfApi, repo_id: str, private: bool | None, repo_type: str = "model") -> RepoUrl:
    """Create the repository if it is new. The Hub applies `private` only then, so a public one is refused here."""
    url = api.create_repo(repo_id, repo_type=repo_type, private=private, exist_ok=True)
    if private and not api.repo_info(url.repo_id, repo_type=repo_type).private:
        raise ValueError(
            f"{url.repo_id} exists and is public, though a private {repo_type} was asked for, so nothing was sent; "
            "make it private in its settings, or choose another name"
        )
    return url
