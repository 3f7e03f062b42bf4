"""
Overlays whose files have other numbers than the files that hold their data. Each is a shell script that
mounts one on ./root, from a folder ./files of programs.
"""

START = "mkdir lower data upper work root"
WRITABLE = "mount -t overlay none root -o lowerdir=lower,upperdir=upper,workdir=work"
TWO_FILE_SYSTEMS = f"{START}; mount -t tmpfs none lower; cp files/* lower"
ONE_FILE_SYSTEM = f"{START}; cp files/* lower"

OVERLAYS = {
    "plain": f"{ONE_FILE_SYSTEM}; {WRITABLE}",
    "two file systems": f"{TWO_FILE_SYSTEMS}; {WRITABLE},xino=off",
    "xino": f"{TWO_FILE_SYSTEMS}; {WRITABLE},xino=on",
    "copied up": f"{ONE_FILE_SYSTEM}; {WRITABLE},metacopy=off; chmod 750 root/*",
    "metacopy": f"{ONE_FILE_SYSTEM}; {WRITABLE},metacopy=on; chmod 750 root/*",
    # As composefs does it: an empty file of the right size points to one that is named by a digest.
    "data-only": f"""{START}
        for name in $(ls files); do
            digest=$(echo $name | sha256sum | cut -c1-64)
            cp files/$name data/$digest; truncate -r files/$name lower/$name; chmod 755 lower/$name
            setfattr -n trusted.overlay.metacopy lower/$name
            setfattr -n trusted.overlay.redirect -v /$digest lower/$name
        done
        mount -t overlay none root -o lowerdir=lower::data,metacopy=on,redirect_dir=on""",
}
