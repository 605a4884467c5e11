"""The `bench` command: experiments, file readers and reports."""
