site_name: regkit
site_description: Align images, volumes, movies and mosaics, even from different sensors.
strict: true

theme:
  name: material
  font: false  # The theme's own come from Google.
  features: [content.code.copy, navigation.footer, navigation.sections, search.highlight]
  palette:
    - { media: "(prefers-color-scheme: light)", scheme: default }
    - { media: "(prefers-color-scheme: dark)", scheme: slate }

extra_css: [site.css]
extra_javascript: [site.js]

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.superfences
  - toc: { permalink: true, toc_depth: 2 }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            filters: ["!^_", "^__call__$"]
            inherited_members: true
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_toc_entry: false
            show_signature_annotations: true
            show_source: false

nav:
  - Start here: index.md
  - How to:
      - microscopy.md
      - remote-sensing.md
      - medical.md
      - astronomy.md
  - Using regkit:
      - conventions.md
      - verdict.md
      - files.md
      - scientific-formats.md
      - transforms.md
      - curved.md
      - deformable.md
      - inspecting.md
      - stacks.md
      - mosaics.md
      - batches.md
      - large-images.md
      - command-line.md
  - Methods:
      - choosing.md
      - specs.md
      - plugins.md
      - calnegru.md
      - alam.md
      - evaluating.md
      - papers.md
      - performance.md
  - architecture.md
  - Python API:
      - regkit: api/regkit.md
      - regkit.exports: api/exports.md
      - regkit.plugin: api/plugin.md
      - regkit.testing: api/testing.md
