"""The `kgtool` command. Only this package prints and exits; it imports the rest once a command runs."""
