# conda-forge's build of MLIR's bindings. In this environment: pip install --no-deps .
name: memref-lowering
channels:
  - conda-forge
dependencies:
  # The version on which these bindings are known to install.
  - python=3.12
  - mlir-python-bindings=19.1.7
  - pip
  - pip:
      - z3-solver>=5.5
      - rich>=15
      - filecheck>=1.0.6
      - lit>=23.1
      # For tools/test.
      - hypothesis>=6.179
      - jsonschema>=4.26
      - pytest>=9.2
      - pytest-xdist>=3.9
