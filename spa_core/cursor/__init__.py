"""From cursor to symbols: traces, areas and sampling. Logs and tasks both build on it."""
