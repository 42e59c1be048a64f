tutti_add_subfolders()
