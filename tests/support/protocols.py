"""Wrappers that show a DeviceArray through one protocol alone, as another library would."""


class Versioned:
    def __init__(self, inner):
        self.inner = inner

    def __dlpack_device__(self):
        return self.inner.__dlpack_device__()

    def __dlpack__(self, **options):
        return self.inner.__dlpack__(**options)


class Legacy(Versioned):
    def __dlpack__(self, stream=None):
        return self.inner.__dlpack__(stream=stream)


class Interface:
    def __init__(self, inner, **changes):
        self.inner = inner
        self.__cuda_array_interface__ = inner.__cuda_array_interface__ | changes
