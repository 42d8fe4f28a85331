/* Stands in for libvulkan.so.1, and shows software Vulkan as a discrete card without Resizable BAR: 2 GiB of its own, of
   which the host sees 256 MiB. Like RADV, it lets its own memory overflow; it prints the peak at the end. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <vulkan/vulkan.h>

enum { OWN, HOST, BAR, HEAPS, MOST_ALLOCATIONS = 4096 };
#define VISIBLE (VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT)

/* Each type has the heap of its own number. */
static const VkPhysicalDeviceMemoryProperties memory = {
    HEAPS,
    {{VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT, OWN},
     {VISIBLE | VK_MEMORY_PROPERTY_HOST_CACHED_BIT, HOST},
     {VISIBLE | VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT, BAR}},
    HEAPS,
    {{1792ull << 20, VK_MEMORY_HEAP_DEVICE_LOCAL_BIT}, {16ull << 30, 0}, {256 << 20, VK_MEMORY_HEAP_DEVICE_LOCAL_BIT}},
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct { VkDeviceMemory handle; VkDeviceSize size; unsigned heap; } allocations[MOST_ALLOCATIONS];
static VkDeviceSize used[HEAPS], peak;
static void *loader;
#define REAL(name) ((PFN_##name)dlsym(loader, #name))

static void get_properties(VkPhysicalDevice gpu, VkPhysicalDeviceProperties *properties) {
    REAL(vkGetPhysicalDeviceProperties)(gpu, properties);
    properties->deviceType = VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
}

static void get_properties_2(VkPhysicalDevice gpu, VkPhysicalDeviceProperties2 *properties) {
    REAL(vkGetPhysicalDeviceProperties2)(gpu, properties);
    get_properties(gpu, &properties->properties);
}

static void get_memory(VkPhysicalDevice gpu, VkPhysicalDeviceMemoryProperties *properties) { *properties = memory; }

static void get_memory_2(VkPhysicalDevice gpu, VkPhysicalDeviceMemoryProperties2 *properties) {
    properties->memoryProperties = memory;
    VkPhysicalDeviceMemoryBudgetPropertiesEXT *budget = properties->pNext;
    for (unsigned heap = 0; budget && heap < HEAPS; heap++) {
        budget->heapBudget[heap] = memory.memoryHeaps[heap].size;
        budget->heapUsage[heap] = used[heap];
    }
}

static void get_requirements(VkDevice device, VkBuffer buffer, VkMemoryRequirements *requirements) {
    REAL(vkGetBufferMemoryRequirements)(device, buffer, requirements);
    requirements->memoryTypeBits = (1 << HEAPS) - 1;
}

static VkResult allocate(VkDevice device, const VkMemoryAllocateInfo *asked, const VkAllocationCallbacks *callbacks, VkDeviceMemory *handle) {
    VkMemoryAllocateInfo info = *asked;
    unsigned heap = asked->memoryTypeIndex, slot = 0;
    info.memoryTypeIndex = 0;
    pthread_mutex_lock(&lock);
    int is_full = heap == BAR && used[BAR] + info.allocationSize > memory.memoryHeaps[BAR].size;
    VkResult result = is_full ? VK_ERROR_OUT_OF_DEVICE_MEMORY : REAL(vkAllocateMemory)(device, &info, callbacks, handle);
    if (result == VK_SUCCESS) {
        while (allocations[slot].handle) slot++;
        allocations[slot].handle = *handle, allocations[slot].size = info.allocationSize, allocations[slot].heap = heap;
        used[heap] += info.allocationSize;
        if (used[OWN] > peak) peak = used[OWN];
    }
    pthread_mutex_unlock(&lock);
    return result;
}

static void release(VkDevice device, VkDeviceMemory handle, const VkAllocationCallbacks *callbacks) {
    pthread_mutex_lock(&lock);
    for (unsigned slot = 0; handle && slot < MOST_ALLOCATIONS; slot++) {
        if (allocations[slot].handle == handle) used[allocations[slot].heap] -= allocations[slot].size, allocations[slot].handle = 0;
    }
    pthread_mutex_unlock(&lock);
    REAL(vkFreeMemory)(device, handle, callbacks);
}

__attribute__((destructor)) static void report(void) {
    if (peak) fprintf(stderr, "peak %llu of %llu MiB\n", (unsigned long long)peak >> 20, (unsigned long long)memory.memoryHeaps[OWN].size >> 20);
}

static PFN_vkVoidFunction replaced(const char *name, PFN_vkVoidFunction real) {
    static const struct { const char *name; void *function; } replacements[] = {
        {"vkGetDeviceProcAddr", vkGetDeviceProcAddr},
        {"vkGetPhysicalDeviceProperties", get_properties},
        {"vkGetPhysicalDeviceProperties2", get_properties_2},
        {"vkGetPhysicalDeviceProperties2KHR", get_properties_2},
        {"vkGetPhysicalDeviceMemoryProperties", get_memory},
        {"vkGetPhysicalDeviceMemoryProperties2", get_memory_2},
        {"vkGetPhysicalDeviceMemoryProperties2KHR", get_memory_2},
        {"vkGetBufferMemoryRequirements", get_requirements},
        {"vkAllocateMemory", allocate},
        {"vkFreeMemory", release},
    };
    for (unsigned index = 0; index < sizeof replacements / sizeof *replacements; index++) {
        if (!strcmp(name, replacements[index].name)) return replacements[index].function;
    }
    return real;
}

PFN_vkVoidFunction vkGetDeviceProcAddr(VkDevice device, const char *name) { return replaced(name, REAL(vkGetDeviceProcAddr)(device, name)); }

PFN_vkVoidFunction vkGetInstanceProcAddr(VkInstance instance, const char *name) {
    if (!loader) loader = dlopen(LOADER, RTLD_NOW);
    return replaced(name, REAL(vkGetInstanceProcAddr)(instance, name));
}
