# conda-forge's build of MLIR's bindings. In this environment: pip install --no-deps .
name: memref-lowering
channels:
  - conda-forge
dependencies:
  - python=3.12
  - mlir-python-bindings=19.1.7
  - pip
  - pip:
      - z3-solver>=4.13
      - rich>=13
      - filecheck>=1.0
      - lit>=18
      # For tools/test.
      - hypothesis>=6.100
      - jsonschema>=4
      - pytest>=8
      - pytest-xdist>=3
