name: kubegale
description: Scale-tests Kubernetes on a real control plane with fake nodes.

inputs:
  command:
    description: run, explore or sweep. The last two take one scenario, and their flags in `args`.
    default: run
  scenarios:
    description: Built-in names or paths, one on each line. With none, the default suite runs.
    default: ""
  args:
    description: More flags of the command, split at white space, such as `--repeat 5`.
    default: ""
  baseline:
    description: A folder of earlier runs to compare with.
    default: ""
  gates:
    description: The measures that decide the comparison, or the gates of a sweep, one on each line.
    default: ""
  artifact:
    description: The name of the artifact with the runs' folders. Each use in a workflow needs its own.
    default: kubegale-runs

outputs:
  verdict:
    description: pass, fail, inconclusive or error.
    value: ${{ steps.run.outputs.verdict }}
  runs:
    description: The folder that holds the runs.
    value: ${{ steps.places.outputs.runs }}

runs:
  using: composite
  steps:
    # Any other ref may be ahead of the release that has its version.
    - id: release
      shell: bash
      env:
        REPOSITORY: ${{ github.action_repository }}
        REF: ${{ github.action_ref }}
      run: |
        cd "$GITHUB_ACTION_PATH"
        if [[ $REF == v* ]] && grep -qxF "version = \"${REF#v}\"" Cargo.toml; then
          status=0
          ci/download "https://github.com/$REPOSITORY/releases/download/$REF" ~/.cache/kubegale-program/bin || status=$?
          if ((status == 0)); then echo "found=true" >>"$GITHUB_OUTPUT"; fi
          ((status < 2))
        fi

    - id: places
      shell: bash
      env:
        ARGS: ${{ inputs.args }}
      # hashFiles sees only the workspace, and not this action's own files.
      run: |
        cd "$GITHUB_ACTION_PATH"
        hash() { find "$@" -type f -print0 | LC_ALL=C sort -z | xargs -0 sha256sum | sha256sum | cut -c -16; }
        {
          echo "source=$(getconf GNU_LIBC_VERSION | tr -d ' ')-$(hash Cargo.toml Cargo.lock harness manifests)"
          echo "pins=$(hash manifests/releases.yaml)-$(sha256sum <<<"$ARGS" | cut -c -8)"
          echo "runs=$(mktemp -d "$RUNNER_TEMP/kubegale-runs.XXXXXX")"
        } >>"$GITHUB_OUTPUT"

    - id: program
      if: steps.release.outputs.found != 'true'
      uses: actions/cache/restore@v6
      with:
        path: ~/.cache/kubegale-program
        key: kubegale-${{ runner.os }}-${{ runner.arch }}-${{ steps.places.outputs.source }}
    - if: steps.release.outputs.found != 'true' && steps.program.outputs.cache-hit != 'true'
      shell: bash
      run: |
        rustup toolchain install 1.100 --profile minimal
        cargo +1.100 install --locked --force --path "$GITHUB_ACTION_PATH/harness/cli" --root ~/.cache/kubegale-program
    # Saved at once, since a cache is otherwise kept only if the job passes.
    - if: steps.release.outputs.found != 'true' && steps.program.outputs.cache-hit != 'true'
      uses: actions/cache/save@v6
      with:
        path: ~/.cache/kubegale-program
        key: ${{ steps.program.outputs.cache-primary-key }}

    - id: binaries
      uses: actions/cache/restore@v6
      with:
        path: ~/.cache/kubegale
        key: kubegale-binaries-${{ runner.os }}-${{ runner.arch }}-${{ steps.places.outputs.pins }}

    # `replaces` needs user namespaces. If this is refused, kubegale says so for a scenario that needs them.
    - shell: bash
      run: |
        if grep -qsx 1 /proc/sys/kernel/apparmor_restrict_unprivileged_userns; then
          sudo -n sysctl -w kernel.apparmor_restrict_unprivileged_userns=0 || true
        fi

    - id: run
      shell: bash
      env:
        COMMAND: ${{ inputs.command }}
        SCENARIOS: ${{ inputs.scenarios }}
        ARGS: ${{ inputs.args }}
        BASELINE: ${{ inputs.baseline }}
        GATES: ${{ inputs.gates }}
        OUT: ${{ steps.places.outputs.runs }}
      run: KUBEGALE=~/.cache/kubegale-program/bin/kubegale "$GITHUB_ACTION_PATH/ci/action"

    - if: ${{ !cancelled() && steps.binaries.outputs.cache-hit != 'true' && steps.run.outputs.verdict != 'error' }}
      uses: actions/cache/save@v6
      with:
        path: ~/.cache/kubegale
        key: ${{ steps.binaries.outputs.cache-primary-key }}
    - if: ${{ !cancelled() }}
      uses: actions/upload-artifact@v7
      with:
        name: ${{ inputs.artifact }}
        path: ${{ steps.places.outputs.runs }}
