target_sources(tutti_objects PRIVATE self.c)
