# What the labs' scripts share. It is sourced from the checkout's root, with $system set to the module's name.

source scripts/tools.sh
module=$PWD/integrations/$system
servers=${XDG_CACHE_HOME:-$HOME/.cache}/evenkeel/servers

# install_servers PROFILE... copies each profile of the module's servers/pom.xml to a folder of that name.
install_servers() {
    local server
    for server in "$@"; do
        if ! cmp -s "$module/servers/pom.xml" "$servers/$server/pom.xml"; then
            rm -rf "${servers:?}/$server"
            mvn --batch-mode --quiet --file "$module/servers/pom.xml" "-P$server" "-Dfolder=$servers/$server" validate
            cp "$module/servers/pom.xml" "$servers/$server"
        fi
    done
}

# build_jar [MAVEN_ARGUMENT...] sets $engine, and fills $home with copies, so that the next build cannot disturb a long run.
build_jar() {
    [[ -n ${EVENKEEL_BIN:-} ]] || cargo build --release --locked --package evenkeel-cli --bin evenkeel
    engine=$(realpath --canonicalize-existing "${EVENKEEL_BIN:-$target/release/evenkeel}")
    "${maven[@]}" --quiet package -Pintegrations "-Devenkeel.engine=$engine" --projects ":evenkeel-$system" --also-make "$@"
    home=$(mktemp -d -t "evenkeel-$system-XXXXXX")
    cp -r "${jar_module:-$module}/target/evenkeel-$system-$version.jar" "$module/target/test-classes" "$home"
    cp -r integrations/lab/target/classes/. "$home/test-classes"
}

# run_lab JAVA CLASS_PATH [ARGUMENT...] runs the lab inside the command in $around, and keeps the logs if it fails.
# These servers listen on every interface, so all runs in a network namespace that has only a loopback.
run_lab() {
    need "iproute2 ip" "util-linux unshare"
    local isolated=(unshare --net --uts)
    ((EUID == 0)) || isolated+=(--user --map-current-user --keep-caps)
    if PATH=$PATH:/usr/sbin "${isolated[@]}" sh -c 'ip link set lo up && hostname localhost && exec "$@"' sh "${around[@]}" \
        "$1" -Xmx512m -XX:+UseSerialGC -Dlab.home="$home" -Dlab.servers="$servers" -Dlab.engine="$engine" \
        -Dlab.jar="$home/evenkeel-$system-$version.jar" -Dlab.classes="$home/test-classes" "${properties[@]}" \
        -cp "$home/test-classes:$2" "io.evenkeel.$system.lab.Lab" "${@:3}"; then
        rm -rf "$home"
    else
        echo "The servers' logs are in $home" >&2
        exit 1
    fi
}

around=()
properties=()
