# Sourced by the other tools, with $root set. `use_venv [EXTRA]` puts this checkout's virtual
# environment on PATH, after creating it or bringing it up to date.
use_venv() {
  venv="$root/.venv"
  stamp="$venv/installed-${1:-base}"
  if ! cmp -s "$root/pyproject.toml" "$stamp"; then
    echo "setting up $venv" >&2
    [ -x "$venv/bin/pip" ] || create_venv >&2
    "$venv/bin/python" -m pip install --quiet --editable "$root${1:+[$1]}" >&2 </dev/null
    compile_sources
    cp "$root/pyproject.toml" "$stamp"
  fi
  PATH="$venv/bin:$PATH"
  export PATH
}

# The bindings have no build for the newest Python, which python3 may be. Version managers read
# .python-version from the working directory.
create_venv() (
  cd "$root"
  pinned=$(command -v "python$(cat .python-version)") || pinned=python3
  "${PYTHON:-$pinned}" -m venv "$venv"
)

# An editable install is not compiled, and PYTHONDONTWRITEBYTECODE would keep it so.
compile_sources() {
  "$venv/bin/python" -m compileall -q "$root/lowering" >&2
}
