# conda env create -f environment.yml && conda activate rfsep
# pip install --no-build-isolation ".[cpu]"
name: rfsep
channels:
  - conda-forge
dependencies:
  - python=3.11
  - gnuradio-core
  - gnuradio-grc
  - gnuradio-qtgui
  - gnuradio-soapy
  - gnuradio-uhd
  - qwt=6.3.0=h7c222af_0  # [linux64] a Qt 5 build; Qt flowgraphs abort with any other
  - cmake
  - cxx-compiler
  - libboost-devel
  - ninja
  - pip
  - pybind11
  - scikit-build-core
