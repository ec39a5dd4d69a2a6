//! All the calls to wgpu: opening a device, its buffers and pipelines, and the ways in which it can fail.
#![allow(unsafe_code)]

use std::collections::HashMap;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock, mpsc};

use bytemuck::Pod;
use wgpu::BufferUsages;
pub use wgpu::{Buffer, ComputePipeline as Pipeline};

use super::GpuKind;
use crate::error::{Error, Result, input, require};

pub struct Device {
    pub name: String,
    pub kind: GpuKind,
    /// In bytes.
    pub workgroup_memory: usize,
    pub(super) device: wgpu::Device,
    queue: wgpu::Queue,
    /// wgpu reports errors through callbacks. The first is kept, and every later call gives it.
    failure: Arc<OnceLock<String>>,
    is_lost: Arc<AtomicBool>,
    /// By their source.
    pipelines: Mutex<HashMap<String, Pipeline>>,
}

impl Device {
    pub fn open() -> Result<Self> {
        let instance = wgpu::Instance::new(wgpu::InstanceDescriptor {
            flags: wgpu::InstanceFlags::empty(),
            ..wgpu::InstanceDescriptor::new_without_display_handle()
        });
        let options = wgpu::RequestAdapterOptions {
            power_preference: wgpu::PowerPreference::HighPerformance,
            ..Default::default()
        };
        let adapter = pollster::block_on(instance.request_adapter(&options)).map_err(|_| {
            input!("no GPU was found; install its Vulkan driver, which `vulkaninfo` then lists, or use the CPU engine")
        })?;
        let info = adapter.get_info();
        let name =
            if info.driver_info.is_empty() { info.name } else { format!("{} with {}", info.name, info.driver_info) };
        let descriptor = wgpu::DeviceDescriptor { required_limits: adapter.limits(), ..Default::default() };
        let (device, queue) = pollster::block_on(adapter.request_device(&descriptor))
            .map_err(|error| Error::Failed(format!("cannot open the GPU {name}: {error}")))?;

        let failure = Arc::new(OnceLock::new());
        let is_lost = Arc::new(AtomicBool::new(false));
        let (on_error, on_loss) = (failure.clone(), is_lost.clone());
        device.on_uncaptured_error(Arc::new(move |error| {
            on_error.get_or_init(|| match error {
                wgpu::Error::OutOfMemory { .. } => "ran out of memory; lower smc.particles or llc.chains".to_owned(),
                other => format!("failed: {}", other.to_string().trim()),
            });
        }));
        device.set_device_lost_callback(move |_, _| on_loss.store(true, Ordering::Relaxed));
        let kind = match info.device_type {
            wgpu::DeviceType::DiscreteGpu | wgpu::DeviceType::VirtualGpu => GpuKind::Discrete,
            wgpu::DeviceType::IntegratedGpu | wgpu::DeviceType::Other => GpuKind::Integrated,
            wgpu::DeviceType::Cpu => GpuKind::Software,
        };
        let workgroup_memory = device.limits().max_compute_workgroup_storage_size as usize;
        Ok(Self { name, kind, workgroup_memory, device, queue, failure, is_lost, pipelines: Mutex::default() })
    }

    /// `what` continues a sentence that begins with the device.
    pub fn error(&self, what: &str) -> Error {
        Error::Failed(format!("the GPU {what}"))
    }

    fn require_no_failure(&self) -> Result<()> {
        if self.failure.get().is_some() {
            // A loss causes other errors, and is itself reported only at the next poll.
            let _ = self.device.poll(wgpu::PollType::Poll);
        }
        if self.is_lost.load(Ordering::Relaxed) {
            return Err(self
                .error("was lost, as after a reset of its driver; the same command goes on from the last checkpoint"));
        }
        self.failure.get().map_or(Ok(()), |what| Err(self.error(what)))
    }

    pub fn compile(&self, source: String) -> Result<Pipeline> {
        let mut pipelines = self.pipelines.lock().expect("compiling does not panic");
        let pipeline = pipelines.entry(source).or_insert_with_key(|source| {
            let descriptor =
                wgpu::ShaderModuleDescriptor { label: None, source: wgpu::ShaderSource::Wgsl(source.into()) };
            // SAFETY: every index in the shader comes from the layout that also sizes its arrays and buffers, and every loop
            // counts up to a fixed bound. wgpu's own checks would stop a driver from unrolling the inner loops.
            let module =
                unsafe { self.device.create_shader_module_trusted(descriptor, wgpu::ShaderRuntimeChecks::unchecked()) };
            self.device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
                label: None,
                layout: None,
                module: &module,
                entry_point: None,
                compilation_options: wgpu::PipelineCompilationOptions {
                    zero_initialize_workgroup_memory: false,
                    ..Default::default()
                },
                cache: None,
            })
        });
        self.require_no_failure().map(|()| pipeline.clone())
    }

    /// A buffer of zeros, for this number of items.
    pub fn zeros<T: Pod>(&self, count: usize) -> Result<Buffer> {
        let usage = BufferUsages::STORAGE | BufferUsages::COPY_SRC | BufferUsages::COPY_DST;
        self.buffer((count * size_of::<T>()) as u64, usage)
    }

    pub fn upload<T: Pod>(&self, items: &[T]) -> Result<Buffer> {
        self.zeros::<T>(items.len()).inspect(|buffer| self.write(buffer, 0, items))
    }

    fn buffer(&self, size: u64, usage: BufferUsages) -> Result<Buffer> {
        let limits = self.device.limits();
        let most = limits.max_buffer_size.min(limits.max_storage_buffer_binding_size);
        require!(
            size <= most,
            "this needs a buffer of {} MB, and the GPU allows {} MB; lower smc.particles or llc.chains",
            size >> 20,
            most >> 20
        );
        let buffer =
            self.device.create_buffer(&wgpu::BufferDescriptor { label: None, size, usage, mapped_at_creation: false });
        self.require_no_failure().map(|()| buffer)
    }

    /// Overwrites the items from the one numbered `first` on.
    pub fn write<T: Pod>(&self, buffer: &Buffer, first: usize, items: &[T]) {
        self.queue.write_buffer(buffer, (first * size_of::<T>()) as u64, bytemuck::cast_slice(items));
    }

    /// Runs the pipeline on the `buffers`, in the order of their bindings, and waits for it.
    pub fn dispatch(&self, pipeline: &Pipeline, buffers: &[&Buffer], workgroups: usize) -> Result<()> {
        let entries: Vec<_> = (0..)
            .zip(buffers)
            .map(|(binding, buffer)| wgpu::BindGroupEntry { binding, resource: buffer.as_entire_binding() })
            .collect();
        let layout = pipeline.get_bind_group_layout(0);
        let group = self.device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: None,
            layout: &layout,
            entries: &entries,
        });
        let mut encoder = self.device.create_command_encoder(&Default::default());
        let mut pass = encoder.begin_compute_pass(&Default::default());
        pass.set_pipeline(pipeline);
        pass.set_bind_group(0, &group, &[]);
        pass.dispatch_workgroups(workgroups as u32, 1, 1);
        drop(pass);
        self.queue.submit([encoder.finish()]);
        self.wait()
    }

    /// The items in these ranges, one range after another.
    pub fn read<T: Pod>(&self, buffer: &Buffer, ranges: &[Range<usize>]) -> Result<Vec<T>> {
        let bytes = |items: usize| (items * size_of::<T>()) as u64;
        let total = bytes(ranges.iter().map(Range::len).sum());
        let staging = self.buffer(total, BufferUsages::MAP_READ | BufferUsages::COPY_DST)?;
        let mut encoder = self.device.create_command_encoder(&Default::default());
        let mut copied = 0;
        for range in ranges {
            encoder.copy_buffer_to_buffer(buffer, bytes(range.start), &staging, bytes(copied), bytes(range.len()));
            copied += range.len();
        }
        self.queue.submit([encoder.finish()]);
        let (sender, mapped) = mpsc::channel();
        staging.map_async(wgpu::MapMode::Read, .., move |outcome| _ = sender.send(outcome));
        self.wait()?;
        let view = mapped.recv().ok().and_then(Result::ok).and_then(|()| staging.get_mapped_range(..).ok());
        view.map(|view| bytemuck::pod_collect_to_vec(&view)).ok_or_else(|| self.error("did not return its results"))
    }

    fn wait(&self) -> Result<()> {
        let outcome = self.device.poll(wgpu::PollType::wait_indefinitely());
        self.require_no_failure()?;
        outcome.map(drop).map_err(|error| self.error(&format!("failed: {error}")))
    }
}
