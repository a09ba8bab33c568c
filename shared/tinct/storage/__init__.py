"""Files on disk: atomic writes, archives, models and photo discovery."""
