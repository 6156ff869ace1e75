"""Translation models, each behind the interface of `translation/model.py`."""
