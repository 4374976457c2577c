"""Horn rules: mining, pruning and showing them."""
