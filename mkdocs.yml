# `nox -s docs` builds this. tools/manual adds the generated pages, and takes the navigation from docs/README.md.
site_name: rlrelease, rlbench and rlcore
site_dir: build/manual
use_directory_urls: false
strict: true
hooks: [tools/manual/hooks.py]
watch: [README.md, CONTRIBUTING.md]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false # No page loads anything from another host.
  features: [content.code.copy, navigation.footer, navigation.prune, search.highlight]
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
    - media: "(prefers-color-scheme: dark)"
      scheme: slate

markdown_extensions:
  - md_in_html
  - tables
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 3

plugins:
  - search
  - mkdocstrings:
      enable_inventory: false
      handlers:
        python:
          paths: [packages/rlcore/src]
          options:
            allow_inspection: false # rlcore is read, and never imported, so this needs no torch.
            docstring_style: null
            filters: ["!^_"]
            heading_level: 2
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_attribute_values: false
            show_if_no_docstring: true
            show_root_full_path: false
            show_root_heading: true
            show_source: false
