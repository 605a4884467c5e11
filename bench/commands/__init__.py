"""The Typer commands. Each imports what it needs when it runs, so that `bench --help` is instant."""
