"""`rnnlab upgrade`"""


def upgrade() -> None:
    """Give a project this version's stages, and keep its own."""
    from pipeline.files import project_root
    from pipeline.project.upgrading import upgrade

    upgrade(project_root())
    print("Ready. Next: dvc repro")
