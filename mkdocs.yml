# `make docs` builds this. tools/docs_site.py makes index.md, api/ and source/.
site_name: isobit
site_description: Fast compute with the same bits on every machine
site_dir: build/site
use_directory_urls: false # so that the site can be opened from a folder
watch: [README.md, python]
hooks: [tools/docs_site.py]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false # the system's: the site loads nothing from another host
  features: [content.code.copy, navigation.footer, navigation.sections, navigation.tabs]
extra:
  generator: false
extra_css: [site.css]

markdown_extensions:
  - md_in_html
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 3
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}} # GitHub's anchors

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [python]
          options:
            allow_inspection: false
            extensions: [tools/docs_api.py]
            docstring_style: null
            filters: public
            inherited_members: true
            merge_init_into_class: true
            heading_level: 1
            show_root_heading: true
            show_symbol_type_heading: true
            show_source: false
            show_bases: false
            show_overloads: false
            separate_signature: true
            show_signature_annotations: true
            line_length: 80

nav:
  - Start:
      - Overview: index.md
      - What is repeatable: repeatable.md
      - Installing: install.md
      - Glossary: glossary.md
  - Guides:
      - Whole programs:
          - NumPy, SciPy, scikit-learn and R: exec.md
          - PyTorch: repeatable-torch.md
      - Language models:
          - Generate and serve: llm.md
      - Radar:
          - gprMax's input files: gpr.md
          - Simulation and inversion: wave.md
      - Topology:
          - Clouds, graphs and images: topology.md
          - Features and losses: topology-learning.md
      - The library:
          - From Python: python.md
          - From C: c.md
          - PyTorch operators: torch.md
          - TensorFlow operations: tensorflow.md
          - More than one machine: executors.md
          - Upgrading: upgrading.md
  - Reference:
      - General:
          - The command: command.md
          - The contract: contract.md
          - Benchmarks: benchmarks.md
      - Numerics:
          - Linear algebra: linalg.md
          - BLAS and LAPACK drop-in: dropin.md
          - Formulas behind BLAS: blas-formulas.md
          - Correctly rounded functions: rounded.md
          - Maps, reductions and images: arrays.md
          - Graphs and plans: graph.md
      - Language models:
          - The engine: engine.md
          - Attention and norms: attention.md
          - GGUF files: gguf.md
          - Quantized products: linear.md
      - Radar and topology:
          - Maxwell formulas: wave-formula.md
          - Topology reference: topology-reference.md
      - Hardware:
          - Backends and variables: backends.md
          - Threads: threads.md
          - NVIDIA GPUs: cuda.md
          - CUDA tensors in Python: cuda-python.md
          - Triton: triton.md
          - Apple: apple.md
  - Python API:
      - Overview: api.md
      - isobit: api/isobit.md
      - isobit.attention: api/isobit.attention.md
      - isobit.cuda: api/isobit.cuda.md
      - isobit.gguf: api/isobit.gguf.md
      - isobit.gpr: api/isobit.gpr.md
      - isobit.graph: api/isobit.graph.md
      - isobit.linalg: api/isobit.linalg.md
      - isobit.llm: api/isobit.llm.md
      - isobit.native: api/isobit.native.md
      - isobit.quant: api/isobit.quant.md
      - isobit.rounded: api/isobit.rounded.md
      - isobit.tensorflow: api/isobit.tensorflow.md
      - isobit.topology: api/isobit.topology.md
      - isobit.torch: api/isobit.torch.md
      - isobit.triton: api/isobit.triton.md
      - isobit.wave: api/isobit.wave.md
  - Architecture: architecture.md
