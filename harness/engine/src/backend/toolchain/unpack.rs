//! Takes programs out of what was downloaded, and puts them into a folder's `bin`.

use std::{
    fs::{self, File},
    io::{self, Read},
    os::unix::fs::OpenOptionsExt,
    path::Path,
};

use kubegale_model::base::names::ETCD;

use super::KIND;

/// Puts what the first path holds into the folder at the second.
pub(super) type Unpack = fn(&Path, &Path) -> io::Result<()>;

pub(super) fn conda_package(from: &Path, to: &Path) -> io::Result<()> {
    rattler_package_streaming::fs::extract(from, to).map(drop).map_err(io::Error::other)
}

/// Takes the one file that we need, so that no path in the archive is ever used.
pub(super) fn etcd_tar(from: &Path, to: &Path) -> io::Result<()> {
    let mut archive = tar::Archive::new(flate2::read::GzDecoder::new(File::open(from)?));
    for entry in archive.entries()? {
        let entry = entry?;
        if entry.header().entry_type().is_file() && entry.path()?.ends_with(ETCD) {
            return keep(entry, ETCD.as_ref(), to);
        }
    }
    Err(io::Error::other("it holds no etcd"))
}

pub(super) fn etcd_zip(from: &Path, to: &Path) -> io::Result<()> {
    let mut archive = zip::ZipArchive::new(File::open(from)?)?;
    for index in 0..archive.len() {
        let entry = archive.by_index(index)?;
        if entry.is_file() && entry.enclosed_name().is_some_and(|it| it.ends_with(ETCD)) {
            return keep(entry, ETCD.as_ref(), to);
        }
    }
    Err(io::Error::other("it holds no etcd"))
}

/// The file is the program itself. kind's has its platform after its name.
pub(super) fn program(from: &Path, to: &Path) -> io::Result<()> {
    let name = from.file_name().unwrap_or_default().to_string_lossy();
    let name = if name.starts_with(KIND) { KIND } else { &name };
    keep(File::open(from)?, name.as_ref(), to)
}

fn keep(mut program: impl Read, name: &Path, dir: &Path) -> io::Result<()> {
    fs::create_dir_all(dir.join("bin"))?;
    let mut file = File::options()
        .write(true)
        .create_new(true)
        .mode(0o755)
        .open(dir.join("bin").join(name))?;
    io::copy(&mut program, &mut file).map(drop)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each entry is a file, or with a target, a symbolic link.
    fn archive(entries: &[(&str, Option<&Path>)]) -> Vec<u8> {
        let mut archive = tar::Builder::new(Vec::new());
        for (path, target) in entries {
            let mut header = tar::Header::new_gnu();
            // The setter refuses such paths.
            header.as_old_mut().name[..path.len()].copy_from_slice(path.as_bytes());
            header.set_mode(0o755);
            header.set_size(0);
            header.set_mtime(1 << 30);
            if let Some(target) = target {
                header.set_entry_type(tar::EntryType::Symlink);
                header.set_link_name(target).unwrap();
            }
            header.set_cksum();
            archive.append(&header, io::empty()).unwrap();
        }
        archive.into_inner().unwrap()
    }

    #[test]
    fn no_archive_writes_outside_its_folder() {
        let root = tempfile::tempdir().unwrap();
        let outside = root.path().join("outside");
        fs::create_dir(&outside).unwrap();
        let absolute = format!("{}/etcd", outside.display());
        let attacks: [&[_]; 4] = [
            &[("../outside/etcd", None)],
            &[(&absolute, None)],
            &[("bin", Some(&*outside)), ("bin/etcd", None)],
            &[("etcd", Some(absolute.as_ref())), ("etcd", None)],
        ];
        for attack in attacks {
            let tar = archive(&[&[("harmless", None)], attack].concat());
            let (package, release) =
                (root.path().join("p-1-0.tar.bz2"), root.path().join("r.tar.gz"));
            let compress = |mut from: &mut dyn Read, to: &Path| {
                io::copy(&mut from, &mut File::create(to).unwrap()).unwrap()
            };
            compress(&mut bzip2::read::BzEncoder::new(&tar[..], Default::default()), &package);
            compress(&mut flate2::read::GzEncoder::new(&tar[..], Default::default()), &release);
            let conda = root.path().join("p-1-0.conda");
            let mut zip = zip::ZipWriter::new(File::create(&conda).unwrap());
            let stored = zip::write::SimpleFileOptions::default()
                .compression_method(zip::CompressionMethod::Stored);
            zip.start_file("pkg-p-1-0.tar.zst", stored).unwrap();
            zstd::stream::copy_encode(&tar[..], &mut zip, 1).unwrap();
            zip.finish().unwrap();
            let folder = || tempfile::tempdir_in(root.path()).unwrap();
            for (package, folder) in [(package, folder()), (conda, folder())] {
                let _ = conda_package(&package, folder.path());
                assert!(folder.path().join("harmless").exists(), "{attack:?} was not even begun");
            }
            etcd_tar(&release, folder().path()).unwrap();
            assert_eq!(fs::read_dir(&outside).unwrap().count(), 0, "{attack:?}");
        }
    }
}
