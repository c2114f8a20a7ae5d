"""The polylayout command. Each module is one subcommand, and imports what it needs only when it runs."""
