"""A package index in a folder, with wheels that really install."""

import hashlib
import html
import io
import tarfile
import zipfile

from packaging.utils import canonicalize_name


def metadata_text(name, version, requires=(), python="", extras=(), spec="2.2"):
    lines = [f"Metadata-Version: {spec}", f"Name: {name}", f"Version: {version}"]
    lines += [f"Requires-Python: {python}"] if python else []
    lines += [f"Provides-Extra: {extra}" for extra in extras]
    return "\n".join([*lines, *(f"Requires-Dist: {text}" for text in requires), ""])


def wheel_bytes(name, version, metadata, files, tag="py3-none-any", method=zipfile.ZIP_DEFLATED):
    info = f"{name.replace('-', '_')}-{version}.dist-info"
    members = {
        **files,
        f"{info}/METADATA": metadata,
        f"{info}/WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n",
    }
    members[f"{info}/RECORD"] = "".join(f"{x},,\n" for x in (*members, f"{info}/RECORD"))
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as wheel:
        for path, content in members.items():
            wheel.writestr(zipfile.ZipInfo(path), content, method)
    return buffer.getvalue()


def sdist_bytes(stem, files):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:gz") as sdist:
        for path, text in files.items():
            info = tarfile.TarInfo(f"{stem}/{path}")
            info.size = len(text.encode())
            sdist.addfile(info, io.BytesIO(text.encode()))
    return buffer.getvalue()


class FolderIndex:
    def __init__(self, folder):
        self.folder = folder
        self.url = folder.as_uri()
        self.entries = {}
        folder.mkdir(parents=True)

    def add(self, pin, *requires, files=None, tag="py3-none-any", extras=(), **listed):
        """Publish a wheel, as in add("a 1.0", "b>=2")."""
        name, version = pin.split()
        metadata = metadata_text(name, version, requires, listed.get("python", ""), extras)
        content = wheel_bytes(name, version, metadata, files or {}, tag)
        filename = f"{name.replace('-', '_')}-{version}-{tag}.whl"
        return self.publish(name, filename, content, metadata=metadata, **listed)

    def add_sdist(self, pin, files, **listed):
        stem = "-".join(pin.split())
        return self.publish(pin.split()[0], f"{stem}.tar.gz", sdist_bytes(stem, files), **listed)

    def releases(self, name, versions, *requires, **more):
        for version in versions.split():
            self.add(f"{name} {version}", *requires, **more)

    def publish(self, name, filename, content, python="", date="", yanked=False, metadata=""):
        folder = self.folder / canonicalize_name(name)
        folder.mkdir(exist_ok=True)
        (folder / filename).write_bytes(content)
        entry = {
            "filename": filename,
            "url": filename.replace("+", "%2B"),
            "hashes": {"sha256": hashlib.sha256(content).hexdigest()},
            "requires-python": python or None,
            "upload-time": f"{date}T12:00:00Z" if date else None,
            "yanked": yanked,
        }
        if metadata:
            (folder / f"{filename}.metadata").write_text(metadata)
        entries = self.entries.setdefault(folder.name, [])
        entries.append(entry)
        (folder / "index.html").write_text("\n".join(map(_link, entries)))
        return folder / filename


def _link(entry):
    attributes = {
        "href": f"{entry['url']}#sha256={entry['hashes']['sha256']}",
        "data-requires-python": entry["requires-python"],
        "data-upload-time": entry["upload-time"],
    }
    text = " ".join(f'{key}="{html.escape(x)}"' for key, x in attributes.items() if x)
    return f"<a {text}{' data-yanked' * entry['yanked']}>{entry['filename']}</a>"
