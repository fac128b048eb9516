"""The models, selectors and tuners that a recipe can name. `parts` lists them."""
