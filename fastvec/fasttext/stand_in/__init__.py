"""`install` puts this folder on `sys.path`, which worker processes inherit, so that they get ours too."""
