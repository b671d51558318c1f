# What the scripts that build and test share. It is sourced from the checkout's root.

target=$(cargo metadata --format-version 1 --no-deps | sed 's/.*"target_directory":"\([^"]*\)".*/\1/')
version=$(sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)

# PYTHON picks the interpreter that the client is tested on, and each has an environment of its own.
python=${PYTHON:-python3}
client_venv=$target/client-venv${PYTHON:+-$(cksum <<<"$PYTHON" | cut -d' ' -f1)}

maven=(mvn --batch-mode --no-transfer-progress --file "$PWD/clients/java/pom.xml")
export MAVEN_OPTS=${MAVEN_OPTS:--Xmx768m -XX:TieredStopAtLevel=1}

# need "PACKAGE PROGRAM..."... installs each Debian package none of whose programs is there.
need() {
    local missing=() line package programs program
    for line in "$@"; do
        read -r package programs <<<"$line"
        for program in $programs; do
            PATH="$PATH:/usr/sbin" command -v "$program" >/dev/null && continue 2
        done
        missing+=("$package")
    done
    if ((${#missing[@]})); then
        scripts/install-packages "${missing[@]}"
    fi
}

need_java() {
    need "default-jdk-headless javac" "maven mvn"
}

# Sets $gravitino to the arguments with which Maven builds the binding against the installation in GRAVITINO_HOME.
need_gravitino() {
    local core=("${GRAVITINO_HOME:-/nowhere}"/libs/gravitino-core-1.3.*.jar)
    if [[ ! -f ${core[0]} ]]; then
        echo "Gravitino's jar is built against its server: unpack a 1.3 release, and set GRAVITINO_HOME to that folder" >&2
        return 1
    fi
    local release=${core[0]##*/gravitino-core-}
    gravitino=("-Dgravitino.libs=$(realpath "$GRAVITINO_HOME/libs")" "-Dgravitino.version=${release%.jar}")
}

# python_env FOLDER REQUIREMENTS makes a virtual environment, unless it is there with those requirements.
python_env() {
    cmp -s "$2" "$1/requirements.txt" && return
    "$python" -c 'import ensurepip' 2>/dev/null || scripts/install-packages python3-venv
    "$python" -m venv "$1"
    "$1/bin/pip" install --quiet --disable-pip-version-check --requirement "$2"
    cp "$2" "$1/requirements.txt"
}
