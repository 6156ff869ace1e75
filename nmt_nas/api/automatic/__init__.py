"""`auto`: from a corpus and a deadline to a model, its export and its evidence."""
