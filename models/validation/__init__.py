"""Signs off a model. `comparison`, `search`, `findings`, `verdict` and `function` know nothing of options."""
