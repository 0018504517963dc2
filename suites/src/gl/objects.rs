//! Buffers and textures, written and read through OpenGL alone.
#![allow(unsafe_code)]

use anyhow::Result;

use super::Gl;
use crate::POISON;

pub(super) const GL_TEXTURE_2D: u32 = 0x0DE1;
const GL_UNSIGNED_BYTE: u32 = 0x1401;
const GL_RGBA: u32 = 0x1908;
const GL_NEAREST: i32 = 0x2600;
const GL_TEXTURE_MIN_FILTER: u32 = 0x2801;
const GL_RGBA8: i32 = 0x8058;
const GL_ARRAY_BUFFER: u32 = 0x8892;
const GL_DYNAMIC_DRAW: u32 = 0x88E8;

/// A buffer object.
pub struct Buffer<'gl> {
    gl: &'gl Gl,
    pub(super) name: u32,
    pub(super) len: usize,
}

/// A two-dimensional RGBA texture, with a `u32` for each texel.
pub struct Texture<'gl> {
    gl: &'gl Gl,
    pub(super) name: u32,
    pub(super) width: usize,
    pub(super) height: usize,
}

impl<'gl> Buffer<'gl> {
    /// A buffer that holds `values`.
    pub fn new(gl: &'gl Gl, values: &[u32]) -> Result<Self> {
        let mut name = 0;
        // SAFETY: the context is current, and the size is that of `values`.
        unsafe {
            (gl.api.glGenBuffers)(1, &mut name);
            (gl.api.glBindBuffer)(GL_ARRAY_BUFFER, name);
            (gl.api.glBufferData)(
                GL_ARRAY_BUFFER,
                size_of_val(values) as isize,
                values.as_ptr(),
                GL_DYNAMIC_DRAW,
            );
        }
        gl.finish("making a buffer")?;
        Ok(Self { gl, name, len: values.len() })
    }

    /// The contents, as OpenGL sees them.
    pub fn read(&self) -> Result<Vec<u32>> {
        let mut values = vec![POISON; self.len];
        let bytes = size_of_val(values.as_slice()) as isize;
        // SAFETY: the context is current, and the size is that of `values`.
        unsafe {
            (self.gl.api.glBindBuffer)(GL_ARRAY_BUFFER, self.name);
            (self.gl.api.glGetBufferSubData)(GL_ARRAY_BUFFER, 0, bytes, values.as_mut_ptr());
        }
        self.gl.finish("reading a buffer")?;
        Ok(values)
    }
}

impl<'gl> Texture<'gl> {
    /// A texture that holds `texels`, in rows of `width`.
    pub fn new(gl: &'gl Gl, width: usize, texels: &[u32]) -> Result<Self> {
        assert!(texels.len().is_multiple_of(width), "the last row is not full");
        let height = texels.len() / width;
        let (columns, rows) = (i32::try_from(width)?, i32::try_from(height)?);
        let mut name = 0;
        // SAFETY: the context is current, and `texels` has four bytes for each texel.
        unsafe {
            (gl.api.glGenTextures)(1, &mut name);
            (gl.api.glBindTexture)(GL_TEXTURE_2D, name);
            // The default filter needs mipmaps, and CUDA refuses a texture that lacks what it needs.
            (gl.api.glTexParameteri)(GL_TEXTURE_2D, GL_TEXTURE_MIN_FILTER, GL_NEAREST);
            (gl.api.glTexImage2D)(
                GL_TEXTURE_2D,
                0,
                GL_RGBA8,
                columns,
                rows,
                0,
                GL_RGBA,
                GL_UNSIGNED_BYTE,
                texels.as_ptr(),
            );
        }
        gl.finish("making a texture")?;
        Ok(Self { gl, name, width, height })
    }

    /// The texels, as OpenGL sees them.
    pub fn read(&self) -> Result<Vec<u32>> {
        let mut texels = vec![POISON; self.width * self.height];
        // SAFETY: the context is current, and `texels` has four bytes for each texel.
        unsafe {
            (self.gl.api.glBindTexture)(GL_TEXTURE_2D, self.name);
            (self.gl.api.glGetTexImage)(
                GL_TEXTURE_2D,
                0,
                GL_RGBA,
                GL_UNSIGNED_BYTE,
                texels.as_mut_ptr(),
            );
        }
        self.gl.finish("reading a texture")?;
        Ok(texels)
    }
}
