"""What MkDocs needs to make a site of the manual: its navigation, and the pages that are generated from the code."""
